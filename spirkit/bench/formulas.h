// Functions of two numbers between 0 and 1. The file that includes this defines KERNEL.

static inline float gamma_of(float a, float b)
{
    return pow(a, 1.8f + b);
}
KERNEL(gamma)

static inline float srgb_of(float a, float b)
{
    float linear = a * b;
    if (linear <= 0.05f)
        return 4.5f * linear;
    return 1.055f * pow(linear, 1 / 2.4f) - 0.055f;
}
KERNEL(srgb)

static inline float softplus_of(float a, float b)
{
    return log(1 + exp(8 * (a - b))) / 8;
}
KERNEL(softplus)

static inline float ripple_of(float a, float b)
{
    return 0.5f + 0.5f * sin(40 * a) * cos(25 * b);
}
KERNEL(ripple)

static inline float polar_of(float a, float b)
{
    return atan2(a, b - 0.5f) * sqrt(a * a + b * b) / 4;
}
KERNEL(polar)

// The normal distribution, by formula 26.2.16 of Abramowitz and Stegun.
static inline float below(float x)
{
    float t = 1 / (1 + 0.33267f * fabs(x));
    float tail = 0.39894228f * exp(-0.5f * x * x) * t * (0.4361836f + t * (-0.1201676f + t * 0.937298f));
    return x < 0 ? tail : 1 - tail;
}

static inline float option_of(float a, float b)
{
    float years = 0.25f + b;
    float spread = 0.3f * sqrt(years);
    float d = (log(a + 0.5f) + 0.095f * years) / spread;
    return (a + 0.5f) * below(d) - exp(-0.05f * years) * below(d - spread);
}
KERNEL(option)

static inline float root_of(float a, float b)
{
    float x = 8;
    float wanted = 4 * a + b;
    while (fabs(x * x * x - wanted) > 1e-4f)
        x -= (x * x * x - wanted) / (3 * x * x);
    return x / 2;
}
KERNEL(root)
