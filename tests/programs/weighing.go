// Functions too large for Go to inline by itself, of which some are called often and one seldom.
// With an argument, it writes its own CPU profile there.
package main

import (
	"fmt"
	"os"
	"runtime/pprof"
)

type shape interface{ area(uint64) uint64 }

type square struct{ side uint64 }
type ring struct{ radius uint64 }

func mix(x uint64) uint64 {
	x ^= x >> 31
	x *= 0x9e3779b97f4a7c15
	x ^= x >> 29
	x *= 0xbf58476d1ce4e5b9
	return x ^ x>>32
}

// The interface calls this one through a wrapper.
func (s square) area(x uint64) uint64 { return mix(mix(mix(x+s.side)+1) + 2) }
func (r *ring) area(x uint64) uint64  { return mix(mix(mix(x^r.radius)+3) + 4) }

func often(x uint64) uint64  { return mix(mix(mix(mix(x)+5)+6) + 7) }
func nested(x uint64) uint64 { return mix(mix(mix(mix(x)+8)+9) + 10) }
func seldom(x uint64) uint64 { return mix(mix(mix(mix(x)+11)+12) + 13) }

func inlined(x uint64) uint64 {
	return nested(x) + 1
}

//go:noinline
func work(shapes []shape, turns int) (sum uint64) {
	for i := 0; i < turns; i++ {
		sum = often(sum)
		sum = inlined(sum)
		if i%4096 == 0 {
			sum = seldom(sum)
			sum = often(sum)
		}
		sum = shapes[i%len(shapes)].area(sum)
	}
	return sum
}

func main() {
	if len(os.Args) > 1 {
		file, _ := os.Create(os.Args[1])
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	shapes := []shape{&ring{1}}
	for len(shapes) < 256 {
		shapes = append(shapes, square{2})
	}
	fmt.Println(work(shapes, 30000000))
}
