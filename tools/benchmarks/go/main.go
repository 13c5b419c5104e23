// main DIRECTORY ROUNDS [PROFILE] formats the Go files there with the standard library's parser and
// printer, and prints a checksum. With PROFILE, it writes its own CPU profile there.
package main

import (
	"fmt"
	"go/format"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	runtime.GOMAXPROCS(1)
	if len(os.Args) > 3 {
		pprof.StartCPUProfile(must(os.Create(os.Args[3])))
		defer pprof.StopCPUProfile()
	}
	sum := uint32(0)
	for left := must(strconv.Atoi(os.Args[2])); left > 0; left-- {
		for _, path := range must(filepath.Glob(filepath.Join(os.Args[1], "*.go"))) {
			sum += crc32.ChecksumIEEE(must(format.Source(must(os.ReadFile(path)))))
		}
	}
	fmt.Println(sum)
}
