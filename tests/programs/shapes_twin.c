static volatile int sink;

static __attribute__((noinline)) int helper(int value)
{
    for (int i = 0; i < value % 5; i++)
        sink += i;
    return sink;
}

// The test renames this to something that .fdata must escape.
__attribute__((noinline)) int odd_name(int value)
{
    return value & 2 ? helper(value) + 1 : value;
}

int twin_entry(int value)
{
    return value & 1 ? helper(value) : odd_name(value);
}
