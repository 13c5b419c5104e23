// GCC splits guarded() after its first test, and inlines only that.
#define OUTLINED __attribute__((noinline))

static volatile unsigned sink;
static volatile unsigned other;

OUTLINED void rare(void)
{
    sink += 1029;
}

OUTLINED void often(void)
{
    sink += 5;
}

void guarded(int rounds)
{
    if (__builtin_expect(rounds < 2, 1))
        return;
    for (int i = 0; i < rounds; i++) {
        if (sink % 1024 == 5)
            rare();
        else
            often();
        other += other / (i + 3) + other % (i + 5) + other / (i + 7) + other % (i + 9);
        other ^= other / (i + 4) + other % (i + 6) + other / (i + 8) + other % (i + 2);
    }
}

OUTLINED void caller(int rounds)
{
    for (int i = 0; i < 50; i++)
        guarded(i % 2 * rounds);
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int i = 0; i < 60000; i++)
        caller(5 * argc);
}
