/* Binaries that another process or another compiler made. They lie in the working folder. */

static cl_program from_binary(const char *name) {
    size_t size = read_file(name);
    const unsigned char *address = stored;
    return MADE(clCreateProgramWithBinary, context, 1, &device, &size, &address, NULL);
}

static void spir(void) {
    if (lacks("cl_khr_spir")) return;
    EQUAL(scales_by(built(from_binary("scale.bc"), "-x spir -spir-std=1.2"), 2, 2), 1);
}

static void save_object(void) {
    cl_program program = from_source("float more(float x) { return x + 5; }");
    OK(clCompileProgram(program, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    write_binary(program, "more.bin");
}

static void link_object(void) {
    cl_program parts[] = {from_source("float more(float x);" SCALE("more(by)")), from_binary("more.bin")};
    OK(clCompileProgram(parts[0], 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    EQUAL(scales_by(MADE(clLinkProgram, context, 0, NULL, NULL, 2, parts, NULL, NULL), 2, 7), 1);
}

static void damaged(void) {
    size_t size = read_file("damaged.bin");
    const unsigned char *address = stored;
    cl_int of_binary = CL_SUCCESS;
    REFUSED(CL_INVALID_BINARY, clCreateProgramWithBinary, context, 1, &device, &size, &address, &of_binary);
    EQUAL(of_binary, CL_INVALID_BINARY);
}
