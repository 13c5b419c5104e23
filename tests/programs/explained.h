// A header of explained.c, so that its code comes from two files.
static inline long scramble(long value)
{
    return value * value ^ value >> 3;
}
