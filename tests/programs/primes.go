// Goroutines, garbage collection and preemption signals.
package main

import "fmt"

//go:noinline
func countPrimes(limit int, result chan int) {
	primes := []int{}
	for n := 2; n < limit; n++ {
		isPrime := true
		for i := 0; isPrime && i < len(primes) && primes[i]*primes[i] <= n; i++ {
			isPrime = n%primes[i] != 0
		}
		if isPrime {
			primes = append(primes, n)
		}
	}
	result <- len(primes)
}

func main() {
	result, total := make(chan int), 0
	for i := 0; i < 8; i++ {
		go countPrimes(1000000, result)
	}
	for i := 0; i < 8; i++ {
		total += <-result
	}
	fmt.Println(total)
}
