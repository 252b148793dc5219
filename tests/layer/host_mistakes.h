/* A host's mistakes that take effect inside whatever answers a query. A sanitizer has to see them. */

static void *ask_for_images(void *answer) {
    OK(clGetDeviceInfo(device, CL_DEVICE_IMAGE_SUPPORT, sizeof(cl_bool), answer, NULL));
    return NULL;
}

static void short_answer(void) { ask_for_images(malloc(1)); }

static void misaligned_size(void) {
    static size_t sizes[2];
    OK(clGetDeviceInfo(device, CL_DEVICE_IMAGE_SUPPORT, 0, NULL, (size_t *)((char *)sizes + 1)));
}

static void *ask_and_tell(void *answers) {
    ask_for_images(answers);
    __atomic_store_n((cl_bool *)answers + 2, CL_TRUE, __ATOMIC_RELAXED);
    return NULL;
}

/* A relaxed flag orders nothing. It only keeps the writes apart, since a sanitizer can miss two at once. */
static void shared_answer(void) {
    static cl_bool answers[3];
    pthread_t other;
    pthread_create(&other, NULL, ask_and_tell, answers);
    while (!__atomic_load_n(&answers[2], __ATOMIC_RELAXED)) usleep(1000);
    ask_for_images(answers);
    pthread_join(other, NULL);
}
