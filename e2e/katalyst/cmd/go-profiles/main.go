// Go-profiles is the twin of BenchProfiles: it loads service profiles and times cached lookups.
//
//	go-profiles NODE COUNT
//
// The command "time THREADS MILLISECONDS" prints, for each slice of that time, the nanoseconds that
// passed per lookup made by all threads together.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"davit.io/e2e/internal/wire"
)

const (
	slice = 25 * time.Millisecond
	batch = 256
	// A prime, so that even a short slice visits all parts of the CNC's list.
	stride = 7919
)

func main() {
	profiles := newFetcher(os.Args[1])
	keys := make([]key, wire.Number(os.Args[2]))
	for i := range keys {
		keys[i] = key{"bench", fmt.Sprintf("profile-%05d", i)}
		wire.Must(profiles.lookup(context.Background(), keys[i]))
	}
	wire.Say("loaded")
	wire.Commands(func(words []string) {
		var samples []float64
		for range time.Duration(wire.Number(words[2])) * time.Millisecond / slice {
			samples = append(samples, timeSlice(profiles, keys, wire.Number(words[1])))
		}
		wire.SaySamples(samples)
	})
}

func timeSlice(profiles *fetcher, keys []key, threads int) float64 {
	var lookups atomic.Int64
	var running sync.WaitGroup
	start := time.Now()
	for thread := range threads {
		running.Go(func() {
			step := stride % len(keys)
			next, made := thread%len(keys), 0
			for ; time.Since(start) < slice; made += batch {
				for range batch {
					if wire.Must(profiles.lookup(context.Background(), keys[next])) == nil {
						log.Fatalf("no profile %v", keys[next])
					}
					if next += step; next >= len(keys) {
						next -= len(keys)
					}
				}
			}
			lookups.Add(int64(made))
		})
	}
	running.Wait()
	return float64(time.Since(start)) / float64(max(1, lookups.Load()))
}
