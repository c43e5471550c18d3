// Package wire is what the Go peers share: gRPC on Unix sockets, and the lines through which a
// test or benchmark steers them. A line is words separated by spaces, the first being its kind.
package wire

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
)

// Commands hands over each line of standard input, and returns at its end, so that a peer never
// outlives whoever started it.
func Commands(handle func(words []string)) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) > 0 {
			handle(words)
		}
	}
}

// Say writes one line to standard output.
func Say(words ...any) { fmt.Println(words...) }

// SaySamples writes the line that answers a "time" command.
func SaySamples(nanoseconds []float64) {
	line := []byte("samples")
	for _, sample := range nanoseconds {
		line = strconv.AppendFloat(append(line, ' '), sample, 'f', -1, 32)
	}
	Say(string(line))
}

// Number reads a word as an integer.
func Number(word string) int { return Must(strconv.Atoi(word)) }

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must returns a value, or ends the program on the error that came with it.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}
