// What GCC's DWARF describes in unusual ways: a lambda, local overloads, and a function that it
// splits.
static volatile long sink;

static __attribute__((noinline)) void overloaded(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sink += i;
}

static __attribute__((noinline)) void overloaded(double rounds)
{
    for (int i = 0; i < rounds; i++)
        sink -= i;
}

void guarded(int rounds)
{
    if (__builtin_expect(rounds < 2, 1))
        return;
    for (int i = 0; i < rounds; i++) {
        sink += sink / (i + 3) + sink % (i + 5) + sink / (i + 7) + sink % (i + 9);
        sink ^= sink / (i + 4) + sink % (i + 6) + sink / (i + 8) + sink % (i + 2);
    }
}

void (*volatile indirect)(int) = guarded;

int main(int argc, char ** /*argv*/)
{
    auto lambda = [](int rounds) __attribute__((noinline)) {
        for (int i = 0; i < rounds; i++)
            sink ^= i;
    };
    for (int round = 0; round < 200000; round++) {
        overloaded(99 + argc);
        lambda(99 + argc);
        indirect(20);
        if (argc > 5) {
            overloaded(argc * 0.5);
            guarded(argc - 5);
        }
    }
}
