// A library whose one function refers to nothing, and so runs at any address.
#ifndef HOT
#define HOT leaf
#endif

void HOT(void)
{
    volatile unsigned long sum = 0;
    for (unsigned long i = 0; i < 200000; i++)
        sum += i;
}
