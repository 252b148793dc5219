/* The image API, with no kernel. */

enum { WIDTH = 19, HEIGHT = 11, DEPTH = 3, TEXELS = WIDTH * HEIGHT * DEPTH };

static const struct kind { cl_mem_object_type type; size_t size[3]; } KINDS[] = {
    {CL_MEM_OBJECT_IMAGE1D, {WIDTH, 1, 1}},
    {CL_MEM_OBJECT_IMAGE1D_ARRAY, {WIDTH, DEPTH, 1}},
    {CL_MEM_OBJECT_IMAGE2D, {WIDTH, HEIGHT, 1}},
    {CL_MEM_OBJECT_IMAGE2D_ARRAY, {WIDTH, HEIGHT, DEPTH}},
    {CL_MEM_OBJECT_IMAGE3D, {WIDTH, HEIGHT, DEPTH}},
};

#define EACH(size) \
    for (size_t z = 0; z < size[2]; z++) for (size_t y = 0; y < size[1]; y++) for (size_t x = 0; x < size[0]; x++)
#define AT(size, origin) (((z + origin[2]) * size[1] + y + origin[1]) * size[0] + x + origin[0])

static void holds(cl_mem image, const size_t *size, const cl_uint *model, int line) {
    cl_uint texels[TEXELS];
    OK(clEnqueueReadImage(queue, image, CL_TRUE, START, size, 0, 0, texels, NO_EVENTS));
    expect(memcmp(texels, model, 4 * size[0] * size[1] * size[2]), 0, __FILE__, line, "the difference");
}

/* Each command is also done to a model in the host's memory. */
static void commands_on(struct kind kind) {
    const size_t *size = kind.size, origin[] = {9, size[1] > 1, size[2] > 1};
    const size_t part[] = {7, size[1] - origin[1], size[2] - origin[2]};
    int is_1d_array = kind.type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    cl_uint model[TEXELS], given[TEXELS];
    for (int i = 0; i < TEXELS; i++) model[i] = i, given[i] = 1000 + i;
    cl_image_desc descriptor = plane(WIDTH, HEIGHT);
    descriptor.image_type = kind.type, descriptor.image_depth = descriptor.image_array_size = DEPTH;
    cl_mem image = MADE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &BYTES, &descriptor, model);
    EQUAL(INFO(cl_mem_object_type, clGetMemObjectInfo, image, CL_MEM_TYPE), kind.type);
    EQUAL(INFO(size_t, clGetImageInfo, image, CL_IMAGE_WIDTH), WIDTH);
    EQUAL(INFO(size_t, clGetImageInfo, image, CL_IMAGE_DEPTH), kind.type == CL_MEM_OBJECT_IMAGE3D ? DEPTH : 0);
    EQUAL(INFO(size_t, clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE), 4);
    holds(image, size, model, __LINE__);

    size_t row = 4 * WIDTH, slice = is_1d_array ? row : size[2] > 1 ? row * HEIGHT : 0;
    OK(clEnqueueWriteImage(queue, image, CL_TRUE, origin, part, row, slice, given, NO_EVENTS));
    EACH(part) model[AT(size, origin)] = given[AT(size, START)];
    holds(image, size, model, __LINE__);

    cl_mem other = MADE(clCreateImage, context, 0, &BYTES, &descriptor, NULL);
    OK(clEnqueueCopyImage(queue, image, other, origin, START, part, NO_EVENTS));
    OK(clEnqueueCopyImage(queue, other, image, START, START, part, NO_EVENTS));
    EACH(part) model[AT(size, START)] = model[AT(size, origin)];
    OK(clEnqueueFillImage(queue, image, (cl_uint[]){1, 2, 3, 4}, origin, part, NO_EVENTS));
    EACH(part) model[AT(size, origin)] = 0x04030201;
    holds(image, size, model, __LINE__);

    cl_mem buffer = MADE(clCreateBuffer, context, 0, sizeof given, NULL);
    OK(clEnqueueCopyImageToBuffer(queue, image, buffer, START, part, 8, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 8, sizeof given - 8, given, NO_EVENTS));
    EACH(part) EQUAL(given[AT(part, START)], model[AT(size, START)]);
    OK(clEnqueueCopyBufferToImage(queue, buffer, image, 8, origin, part, NO_EVENTS));
    EACH(part) model[AT(size, origin)] = given[AT(part, START)];
    holds(image, size, model, __LINE__);

    char *mapped = MADE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, origin,
                        part, &row, &slice, NO_EVENTS);
    EQUAL(INFO(cl_uint, clGetMemObjectInfo, image, CL_MEM_MAP_COUNT), 1);
    EACH(part) {
        cl_uint *texel = (cl_uint *)(mapped + z * slice + y * (is_1d_array ? slice : row)) + x;
        EQUAL((*texel)++, model[AT(size, origin)]++);
    }
    OK(clEnqueueUnmapMemObject(queue, image, mapped, NO_EVENTS));
    holds(image, size, model, __LINE__);
    OK(clReleaseMemObject(buffer));
    OK(clReleaseMemObject(other));
    OK(clReleaseMemObject(image));
}

static void commands(void) {
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++) commands_on(KINDS[i]);
}

static void note_destruction(cl_mem memory, void *count) { (void)memory, ++*(_Atomic int *)count; }

static void lifetime(void) {
    static _Atomic int destroyed;
    cl_mem image = new_plane(FLOATS, 4, 4, NULL);
    OK(clSetMemObjectDestructorCallback(image, note_destruction, &destroyed));
    OK(clRetainMemObject(image));
    EQUAL(INFO(cl_uint, clGetMemObjectInfo, image, CL_MEM_REFERENCE_COUNT), 2);
    OK(clReleaseMemObject(image));
    EQUAL(destroyed, 0);
    OK(clReleaseMemObject(image));
    for (int i = 0; i < 1000 && !destroyed; i++) usleep(1000);
    EQUAL(destroyed, 1);
}

static void image_errors(void) {
    cl_image_desc right = plane(4, 4), huge = plane(1 << 30, 4);
    cl_image_format unknown = {CL_RGBA, 0};
    float texels[64];
    size_t row;
    REFUSED(CL_INVALID_CONTEXT, clCreateImage, NULL, 0, &FLOATS, &right, NULL);
    REFUSED(CL_INVALID_VALUE, clCreateImage, context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, &FLOATS, &right, NULL);
    REFUSED(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, clCreateImage, context, 0, &unknown, &right, NULL);
    REFUSED(CL_INVALID_IMAGE_DESCRIPTOR, clCreateImage, context, 0, &FLOATS, NULL, NULL);
    REFUSED(CL_INVALID_IMAGE_SIZE, clCreateImage, context, 0, &FLOATS, &huge, NULL);
    REFUSED(CL_INVALID_HOST_PTR, clCreateImage, context, CL_MEM_USE_HOST_PTR, &FLOATS, &right, NULL);

    cl_mem image = new_plane(FLOATS, 4, 4, NULL), other = new_plane(BYTES, 4, 4, NULL);
    cl_mem sealed = MADE(clCreateImage, context, CL_MEM_HOST_NO_ACCESS, &FLOATS, &right, NULL);
    cl_mem buffer = MADE(clCreateBuffer, context, 0, 16, NULL);
    const size_t *all = XYZ(4, 4, 1);
    EQUAL(clEnqueueReadImage(queue, image, 1, XYZ(1, 0, 0), all, 0, 0, texels, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clEnqueueReadImage(queue, image, 1, START, all, 0, 0, NULL, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clEnqueueReadImage(queue, image, 1, START, all, 0, 0, texels, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
    EQUAL(clEnqueueReadImage(queue, sealed, 1, START, all, 0, 0, texels, NO_EVENTS), CL_INVALID_OPERATION);
    EQUAL(clEnqueueCopyImage(queue, image, other, START, START, all, NO_EVENTS), CL_IMAGE_FORMAT_MISMATCH);
    EQUAL(clEnqueueCopyImage(queue, image, image, START, XYZ(1, 1, 0), XYZ(2, 2, 1), NO_EVENTS), CL_MEM_COPY_OVERLAP);
    EQUAL(clEnqueueCopyImageToBuffer(queue, image, buffer, START, all, 0, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clEnqueueUnmapMemObject(queue, image, texels, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clGetImageInfo(image, CL_IMAGE_WIDTH, 1, &row, NULL), CL_INVALID_VALUE);
    REFUSED(CL_INVALID_VALUE, clEnqueueMapImage, queue, image, 1, CL_MAP_READ, START, all, NULL, NULL, NO_EVENTS);
}

/* Some drivers let these pass, and the layer then does too. */
static void finer_errors(void) {
    cl_image_desc descriptor = plane(4, 4);
    float texels[16];
    REFUSED(CL_INVALID_HOST_PTR, clCreateImage, context, 0, &FLOATS, &descriptor, texels);
    descriptor.image_row_pitch = 12;
    REFUSED(CL_INVALID_IMAGE_DESCRIPTOR, clCreateImage, context, CL_MEM_COPY_HOST_PTR, &FLOATS, &descriptor, texels);
    REFUSED(CL_INVALID_VALUE, clCreateSampler, context, CL_FALSE, 7, CL_FILTER_NEAREST);
    EQUAL(clEnqueueReadBuffer(queue, new_plane(FLOATS, 4, 4, NULL), 1, 0, 4, texels, NO_EVENTS), CL_INVALID_MEM_OBJECT);
}
