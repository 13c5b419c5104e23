// Lines that hold several blocks, which only discriminators tell apart.
#define OUTLINED __attribute__((noinline))

static volatile unsigned sink;
int values[1000];

OUTLINED unsigned rare(unsigned state)
{
    return state + 1 + sink;
}

OUTLINED unsigned often(unsigned state)
{
    return state + 1 - sink;
}

OUTLINED unsigned choose(unsigned state, int rounds)
{
    for (int i = 0; i < rounds; i++)
        state = state % 1024 == 5 ? rare(state) : often(state);
    return state;
}

static inline __attribute__((always_inline)) unsigned step(unsigned state)
{
    return state % 1024 == 6 ? rare(state) : often(state);
}

OUTLINED unsigned choose_inlined(unsigned state, int rounds)
{
    for (int i = 0; i < rounds; i++)
        state = sink ? 0 : step(state);
    return state;
}

OUTLINED void vectorised(int rounds)
{
    for (int i = 0; i < rounds; i++)
        values[i] += values[i] >> 3 ^ i;
}

int main(int argc, char **argv)
{
    (void)argv;
    unsigned state = 1;
    for (int i = 0; i < 400000; i++) {
        state = choose(state, 103 * argc);
        state = choose_inlined(state, 103 * argc);
        vectorised(103 * argc);
    }
    return state == 7;
}
