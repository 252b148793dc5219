/* The library that the OpenCL loader opens. It starts Python, and sends each call either to a
   handler there or straight on. shim.py is the other side.

   It needs the headers of neither OpenCL nor Python. On 64-bit Linux every parameter of OpenCL
   takes one word, in a plain call and in a variadic one, so one function serves them all. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define ALL(a) a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]

typedef intptr_t word;
typedef word (*function)(word, ...);
_Static_assert(sizeof(word) == 8, "the layer is for 64-bit hosts");

enum { SLOTS = 150, MOST_PARAMETERS = 14 };
enum { SUCCESS = 0, OUT_OF_HOST_MEMORY = -6, INVALID_VALUE = -30 };
/* A gate says which calls Python gets. Its bit n is for those whose argument n is one of ours. */
enum { ALWAYS = 1 << 16, VALUE_IS_OURS = 1 << 17, NOT_FROM_PYTHON = 1 << 18 };

struct api_entry {
    const char *name, *format;
    function next;
    void *handler;
    word gate;
};

enum {
#define HOOK(slot, name, format) name = slot,
#define CALL HOOK
#include "functions.h"
#undef HOOK
#undef CALL
};

EXPORT struct api_entry spirkit_entries[SLOTS];
static const char *loader_path, *own_path;
static __thread int in_python;

/* The handles that Python has claimed. */

static void *claimed;
static pthread_rwlock_t claimed_lock = PTHREAD_RWLOCK_INITIALIZER;

static int compare(const void *one, const void *other) { return (one > other) - (one < other); }

EXPORT void spirkit_claim(void *handle, int is_claimed) {
    pthread_rwlock_wrlock(&claimed_lock);
    (void)(is_claimed ? tsearch(handle, &claimed, compare) : tdelete(handle, &claimed, compare));
    pthread_rwlock_unlock(&claimed_lock);
}

static int is_ours(word handle) {
    pthread_rwlock_rdlock(&claimed_lock);
    int found = tfind((void *)handle, &claimed, compare) != NULL;
    pthread_rwlock_unlock(&claimed_lock);
    return found;
}

static int passes(word gate, const word *arguments) {
    if (gate & NOT_FROM_PYTHON && in_python) return 0;
    for (int i = 0; (gate & (ALWAYS - 1)) >> i; i++)
        if (gate >> i & 1 && is_ours(arguments[i])) return 1;
    word value = 0;
    if (gate & VALUE_IS_OURS && arguments[2] == sizeof value && arguments[3])
        memcpy(&value, (void *)arguments[3], sizeof value);
    return gate & ALWAYS || (value && is_ours(value));
}

/* Python, through names of its stable ABI. */

#define PYTHON(X) \
    X(int, Py_IsInitialized, void) \
    X(void, Py_InitializeEx, int) \
    X(void, Py_SetProgramName, void *) \
    X(void *, Py_DecodeLocale, const char *, void *) \
    X(void *, PyEval_SaveThread, void) \
    X(void, PyEval_RestoreThread, void *) \
    X(void *, PyGILState_GetThisThreadState, void) \
    X(void, PyThreadState_Clear, void *) \
    X(void, PyThreadState_Delete, void *) \
    X(int, PyGILState_Ensure, void) \
    X(void, PyGILState_Release, int) \
    X(void *, PyImport_ImportModule, const char *) \
    X(void *, PyObject_CallMethod, void *, const char *, const char *, ...) \
    X(void *, PyObject_CallFunction, void *, const char *, ...) \
    X(long long, PyLong_AsLongLong, void *) \
    X(void, Py_DecRef, void *) \
    X(void, PyErr_Fetch, void **, void **, void **) \
    X(void, PyErr_Restore, void *, void *, void *) \
    X(int, PyErr_ExceptionMatches, void *) \
    X(void, PyErr_SetInterrupt, void) \
    X(void, PyErr_WriteUnraisable, void *) \
    X(void, PyErr_Clear, void)

#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
PYTHON(DECLARE)
static void *Py_None, **PyExc_KeyboardInterrupt;
static _Atomic enum { NOT_STARTED, RUNNING, FAILED } state;
static int owns_python;

static void give_up(const char *why, const char *detail) {
    fprintf(stderr, "spirkit: the layer is off, because %s%s\n", why, detail);
    state = FAILED;
}

/* A thread keeps its state in Python until it ends, since making one takes longer than a call. */
static pthread_key_t kept_state;

static void drop_state(void *kept) {
    PyEval_RestoreThread(kept);
    PyThreadState_Clear(kept);
    PyThreadState_Delete(PyEval_SaveThread());
}

static void keep_state(void) {
    if (!owns_python || PyGILState_GetThisThreadState()) return;
    PyGILState_Ensure();
    pthread_setspecific(kept_state, PyEval_SaveThread());
}

static void open_python(void) {
    const char *library = getenv("SPIRKIT_LIBPYTHON"), *program = getenv("SPIRKIT_PYTHON");
    if (!program) return give_up("SPIRKIT_PYTHON is not set: see `spirkit exec --env`", "");
    if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized")) {
        if (!library) return give_up("there is no shared libpython for ", program);
        /* Extension modules expect to find Python's names there. */
        if (!dlopen(library, RTLD_NOW | RTLD_GLOBAL)) return give_up("", dlerror());
    }
#define FIND(result, name, ...) \
    if (!(*(void **)&name = dlsym(RTLD_DEFAULT, #name))) return give_up("Python lacks ", #name);
    PYTHON(FIND)
    Py_None = dlsym(RTLD_DEFAULT, "_Py_NoneStruct");
    PyExc_KeyboardInterrupt = dlsym(RTLD_DEFAULT, "PyExc_KeyboardInterrupt");
    /* PyOpenCL then uses the host's loader and the layers under ours, and not a loader of its own. */
    dlopen(loader_path, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    if (Py_IsInitialized()) return;
    if (access(program, X_OK)) return give_up("this Python is gone: ", program);
    char *locale = strdup(setlocale(LC_CTYPE, NULL));
    Py_SetProgramName(Py_DecodeLocale(program, NULL)); /* It leads to the virtual environment. */
    Py_InitializeEx(0);
    setlocale(LC_CTYPE, locale);
    free(locale);
    pthread_key_create(&kept_state, drop_state);
    owns_python = 1;
    PyEval_SaveThread();
}

/* Leaves the host's pending exception and floating-point modes as they were. */
struct visit { int lock, was_in_python; void *exception[3]; fenv_t modes; };

static void enter_python(struct visit *visit) {
    fegetenv(&visit->modes);
    fesetenv(FE_DFL_ENV);
    visit->was_in_python = in_python;
    in_python = 1;
    keep_state();
    visit->lock = PyGILState_Ensure();
    PyErr_Fetch(&visit->exception[0], &visit->exception[1], &visit->exception[2]);
}

static void leave_python(struct visit *visit, void *result) {
    if (!result && PyErr_ExceptionMatches(*PyExc_KeyboardInterrupt)) {
        PyErr_Clear();
        PyErr_SetInterrupt(); /* It was meant for a host in Python. */
    } else if (!result) {
        PyErr_WriteUnraisable(NULL);
    }
    Py_DecRef(result);
    PyErr_Restore(visit->exception[0], visit->exception[1], visit->exception[2]);
    PyGILState_Release(visit->lock);
    in_python = visit->was_in_python;
    fesetenv(&visit->modes);
}

static const char START[] =
    "import os, pathlib\n"
    "script = pathlib.Path(os.fsdecode(shim)).with_name('start.py')\n"
    "exec(compile(script.read_bytes(), script, 'exec'))\n"
    "start(os.fsdecode(shim), owns_python)";

/* Threads that come at once wait on Python's import lock. A lock here could wait for the GIL. */
static void start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_python);
    if (state == FAILED || !Py_IsInitialized()) return;
    struct visit visit;
    enter_python(&visit);
    void *builtins = PyImport_ImportModule("builtins");
    void *result = PyObject_CallMethod(builtins, "exec", "s{sysi}", START, "shim", own_path,
                                       "owns_python", owns_python);
    Py_DecRef(builtins);
    if (result) state = RUNNING;
    else if (!PyErr_ExceptionMatches(*PyExc_KeyboardInterrupt)) give_up("it could not start:", "");
    leave_python(&visit, result);
}

/* A handler gives None to send the call on, a status, or a pointer. */
static int ask_python(const struct api_entry *entry, const word *arguments, word *answer) {
    char format[MOST_PARAMETERS + 1] = "";
    for (int i = 0; entry->format[i]; i++) format[i] = entry->format[i] == 'I' ? 'I' : 'K';
    struct visit visit;
    enter_python(&visit);
    void *result = PyObject_CallFunction(entry->handler, format, ALL(arguments));
    int is_answered = result != Py_None;
    if (result && is_answered) *answer = PyLong_AsLongLong(result);
    leave_python(&visit, result);
    return is_answered;
}

/* A host in Python still lets go of objects while its interpreter is taken down. */
static int answer_alone(const struct api_entry *entry, const word *a, word *answer) {
    if (entry == &spirkit_entries[clEnqueueUnmapMemObject])
        *answer = spirkit_entries[clEnqueueMarkerWithWaitList].next(a[0], a[3], a[4], a[5]);
    else if (strstr(entry->name, "clRelease") || strstr(entry->name, "clRetain"))
        *answer = SUCCESS;
    return !(entry->gate & ALWAYS) || passes(entry->gate & ~ALWAYS, a);
}

static word route(const struct api_entry *entry, word first, va_list rest) {
    word arguments[MOST_PARAMETERS] = {first}, answer = OUT_OF_HOST_MEMORY;
    int count = strlen(entry->format);
    for (int i = 1; i < count; i++) arguments[i] = va_arg(rest, word);
    if (state == NOT_STARTED && !in_python) start();
    if (state != RUNNING || !passes(entry->gate, arguments)) return entry->next(ALL(arguments));

    int32_t *status = entry->format[count - 1] == 'E' ? (int32_t *)arguments[count - 1] : NULL;
    if (status) *status = SUCCESS;
    if (!(Py_IsInitialized() ? ask_python : answer_alone)(entry, arguments, &answer))
        return entry->next(ALL(arguments));
    if (answer >= 0 || entry->format[count - 1] != 'E') return answer;
    if (status) *status = answer;
    return 0;
}

#define CALL(slot, name, format)
#define HOOK(slot, name, format) \
    static word hook_##name(word first, ...) { \
        va_list rest; \
        va_start(rest, first); \
        word result = route(&spirkit_entries[slot], first, rest); \
        va_end(rest); \
        return result; \
    }
#include "functions.h"
#undef HOOK

/* The loader passes a call with an empty slot straight on. */
static const function hooks[SLOTS] = {
#define HOOK(slot, name, format) [slot] = hook_##name,
#include "functions.h"
#undef HOOK
#undef CALL
};

/* What Python asks for. */

EXPORT function spirkit_hook(int slot) { return hooks[slot]; }

EXPORT void spirkit_notify(void (*callback)(word, word), word program, word data) {
    in_python = 0;
    callback(program, data);
    in_python = 1;
}

static void *farewell;

static void say_farewell(void) {
    struct visit visit;
    enter_python(&visit);
    leave_python(&visit, PyObject_CallFunction(farewell, NULL));
}

/* False in a host that is in Python, which has exit handlers of its own. */
EXPORT int spirkit_at_exit(void *callable) {
    farewell = callable;
    return owns_python && atexit(say_farewell) == 0;
}

/* What the loader asks for. */

EXPORT int32_t clGetLayerInfo(uint32_t name, size_t size, void *value, size_t *size_ret) {
    enum { API_VERSION = 0x4240, NAME };
    static const uint32_t version = 100;
    size_t needed = name == NAME ? sizeof "spirkit" : sizeof version;
    if ((name != API_VERSION && name != NAME) || (value && size < needed)) return INVALID_VALUE;
    if (value) memcpy(value, name == NAME ? (const void *)"spirkit" : &version, needed);
    if (size_ret) *size_ret = needed;
    return SUCCESS;
}

static const char *library_of(const void *address) {
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fname : NULL;
}

static int32_t join(void *loader, uint32_t count, const function *next, uint32_t *count_ret,
                    const function **hooks_ret) {
    if (!next || !count_ret || !hooks_ret) return INVALID_VALUE;
    /* ocl-icd cuts the list at its colons, where a second loader or a child would read it. */
    const char *cut = getenv("OPENCL_LAYERS"), *whole = getenv("SPIRKIT_LAYERS");
    if (cut && whole && !strncmp(cut, whole, strlen(cut)) && whole[strlen(cut)] == ':')
        setenv("OPENCL_LAYERS", whole, 1);
    /* A second loader in the process leads to the same drivers as the first. */
    if (!own_path) {
#define HOOK(slot, name, format) \
    spirkit_entries[slot] = (struct api_entry){#name, format, slot < count ? next[slot] : NULL, NULL, 0};
#define CALL HOOK
#include "functions.h"
        loader_path = library_of(loader);
        own_path = library_of(hooks);
    }
    *count_ret = count < SLOTS ? count : SLOTS;
    *hooks_ret = hooks;
    return SUCCESS;
}

EXPORT int32_t clInitLayer(uint32_t count, const function *next, uint32_t *count_ret,
                           const function **hooks_ret) {
    return join(__builtin_return_address(0), count, next, count_ret, hooks_ret);
}

EXPORT int32_t clInitLayerWithProperties(uint32_t count, const function *next, uint32_t *count_ret,
                                         const function **hooks_ret, const void *properties) {
    (void)properties;
    return join(__builtin_return_address(0), count, next, count_ret, hooks_ret);
}

EXPORT int32_t clDeinitLayer(void) { return SUCCESS; }
