// Command go-cgroups is the Go side of the usage benchmark. At each line of its input it reads the
// CPU and memory figures of the cgroups named by its arguments, with containerd's library, and
// prints how many of them have a working set.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"

	"github.com/containerd/cgroups/v3"
	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
)

const mount = "/sys/fs/cgroup"

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// workingSet loads a cgroup once, and limits each reading to the CPU and memory controllers.
func workingSet(path string) func() uint64 {
	if cgroups.Mode() == cgroups.Unified {
		group := must(cgroup2.Load(path))
		return func() uint64 {
			memory := must(group.StatFiltered(cgroup2.StatCPU | cgroup2.StatMemory | cgroup2.StatMemoryEvents)).Memory
			return memory.Usage - min(memory.Usage, memory.InactiveFile)
		}
	}
	group := must(cgroup1.Load(cgroup1.StaticPath(path), cgroup1.WithHierarchy(func() ([]cgroup1.Subsystem, error) {
		return []cgroup1.Subsystem{cgroup1.NewCpu(mount), cgroup1.NewCpuacct(mount), cgroup1.NewMemory(mount)}, nil
	})))
	return func() uint64 {
		memory := must(group.Stat(cgroup1.IgnoreNotExist)).Memory
		return memory.Usage.Usage - min(memory.Usage.Usage, memory.TotalInactiveFile)
	}
}

func main() {
	var readers []func() uint64
	for _, path := range os.Args[1:] {
		readers = append(readers, workingSet(path))
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		found := 0
		for _, read := range readers {
			if read() > 0 {
				found++
			}
		}
		fmt.Println("read", found)
	}
}
