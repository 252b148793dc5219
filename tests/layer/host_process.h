/* What a host may do with its process. Tests put these steps around `build` and `run`. */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct { cl_kernel kernel; cl_mem dst; int number; } latest;

/* Each program of a process is another, so an empty cache misses every time. */
static void build(void) {
    char options[32];
    sprintf(options, "-D NUMBER=%d", ++latest.number);
    cl_program program = built(from_source(SCALE("(by + NUMBER)")), options);
    latest.dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    latest.kernel = scaling(program, new_plane(FLOATS, SIDE, SIDE, ramp()), latest.dst, 2);
}

static void run(void) {
    OK(launch(latest.kernel));
    EQUAL(is_scaled(queue, latest.dst, 2 + latest.number), 1);
}

static void run_is_refused(void) { EQUAL(launch(latest.kernel) < 0, 1); }

static void wrong_source(void) {
    cl_program wrong = from_source(SCALE("mistake"));
    EQUAL(clBuildProgram(wrong, 0, NULL, NULL, NULL, NULL), CL_BUILD_PROGRAM_FAILURE);
    EQUAL(!strstr(TEXT(clGetProgramBuildInfo, wrong, device, CL_PROGRAM_BUILD_LOG), "mistake"), 0);
}

/* The test acts meanwhile. */
static void await_line(void) {
    puts("waiting");
    fflush(stdout);
    EQUAL(getchar(), '\n');
}

/* Python */

static const char *line_with(const char *path, const char *text) {
    static char line[4096];
    FILE *file = fopen(path, "r");
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, file)) found = strstr(line, text);
    fclose(file);
    return found;
}

static void no_python(void) { EQUAL(!line_with("/proc/self/maps", "libpython"), 1); }

static void own_python(void) {
    void *python = dlopen(getenv("HOST_LIBPYTHON"), RTLD_NOW | RTLD_GLOBAL);
    int (*is_started)(void) = dlsym(python, "Py_IsInitialized"), (*end)(void) = dlsym(python, "Py_FinalizeEx");
    void (*start)(void) = dlsym(python, "Py_Initialize");
    int (*execute)(const char *) = dlsym(python, "PyRun_SimpleString");
    EQUAL(is_started(), 0);
    start();
    OK(execute("import sys; assert 'spirkit' not in sys.modules"));
    OK(end());
}

/* Threads and memory */

static cl_int ask_about_device(void) {
    char text[1 << 14];
    return clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL) |
           clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof text, text, NULL);
}

static void *keep_asking(void *is_over) {
    while (!*(_Atomic int *)is_over) OK(ask_about_device());
    return NULL;
}

/* A lock that the other thread holds at the fork is never released in the child. */
static void forks(void) {
    _Atomic int is_over = 0;
    pthread_t asker;
    pthread_create(&asker, NULL, keep_asking, &is_over);
    int ending = 0;
    for (int i = 0; i < 20 && !ending; i++) {
        usleep(1000);
        pid_t child = fork();
        if (!child) {
            signal(SIGALRM, SIG_DFL);
            alarm(20);
            _exit(ask_about_device() != CL_SUCCESS);
        }
        EQUAL(waitpid(child, &ending, 0), child);
    }
    EQUAL(ending, 0);
    is_over = 1;
    pthread_join(asker, NULL);
}

static void *run_in_thread(void *unused) { return run(), unused; }

static void small_stack(void) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    OK(pthread_attr_setstacksize(&small, 64 << 10));
    OK(pthread_create(&thread, &small, run_in_thread, NULL));
    pthread_join(thread, NULL);
}

static void address_space(void) { fputs(line_with("/proc/self/status", "VmSize"), stdout); }

/* Descriptors and folders */

/* A file of the host's takes every number that was in use, so whoever kept one would touch it. */
static void reused_descriptors(void) {
    enum { LIMIT = 4096 };
    char was_open[LIMIT], text[8] = "";
    for (int each = 3; each < LIMIT; each++) was_open[each] = !close(each);
    int own = open("own.txt", O_RDWR | O_CREAT | O_TRUNC, 0600);
    EQUAL(pwrite(own, "own", 3, 0), 3);
    for (int each = 3; each < LIMIT; each++)
        if (was_open[each]) dup2(own, each);
    build(), run();
    for (int each = 3; each < LIMIT; each++)
        if (was_open[each]) EQUAL(lseek(each, 0, SEEK_CUR), 0);
    EQUAL(read(own, text, sizeof text - 1), 3);
    EQUAL(strcmp(text, "own"), 0);
}

/* Whatever took one of these numbers would get what the host prints. */
static void streams_stay_closed(void) {
    for (int each = 0; each < 3; each++) EQUAL(fcntl(each, F_GETFD), -1);
}

static struct { int ends[2], original; } captured;

static void capture_stderr(void) {
    OK(pipe(captured.ends));
    captured.original = dup(STDERR_FILENO);
    dup2(captured.ends[1], STDERR_FILENO);
}

/* The pipe has no end while another process holds it. */
static void drain_stderr(void) {
    dup2(captured.original, STDERR_FILENO);
    close(captured.ends[1]);
    struct pollfd readable = {.fd = captured.ends[0], .events = POLLIN};
    char text[256];
    ssize_t left = 1;
    while (left > 0 && poll(&readable, 1, 20000) > 0) left = read(readable.fd, text, sizeof text);
    EQUAL(left, 0);
}

static void included(void) {
    int factor = 0;
    EQUAL(sscanf(line_with("headers/factor.h", "FACTOR"), "FACTOR %d", &factor), 1);
    cl_program program = built(from_source("#include \"factor.h\"\n" SCALE("FACTOR")), "-I headers");
    EQUAL(scales_by(program, 0, factor), 1);
}

static void go_elsewhere(void) { OK(chdir("elsewhere")); }

/* Signals and children */

static _Atomic int signals_seen[NSIG];

static void count_signal(int number) { signals_seen[number]++; }

static void handle_signals(void) {
    int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1};
    for (int i = 0; i < 4; i++) signal(numbers[i], count_signal);
}

static void ignore_children(void) { signal(SIGCHLD, SIG_IGN); }

static void watch_children(void) { signal(SIGCHLD, count_signal); }

/* As an init process does, it becomes the parent of grandchildren whose own parent ends. */
static void adopt_orphans(void) { OK(prctl(PR_SET_CHILD_SUBREAPER, 1)); }

static void no_children(void) {
    pid_t child = waitpid(-1, NULL, WNOHANG);
    EQUAL(child < 0 && errno == ECHILD, 1);
    if (child < 0) EQUAL(wait(NULL) < 0 && errno == ECHILD, 1);
    EQUAL(signals_seen[SIGCHLD], 0);
}
