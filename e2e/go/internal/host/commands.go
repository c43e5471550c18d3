// Package host hosts one plugin of any kind at a time, as the kubelet or Katalyst would, and is the driver
// of the benchmark. Unlike those two, it reacts to a new socket at once.
//
//	PROGRAM [FLAG...] watch|register DIR
//
// With "watch" it finds sockets in DIR; with "register" it takes Register calls on DIR/kubelet.sock.
// Times are nanoseconds, and moments are nanoseconds since 1970.
//
//	Command                        Answer
//	methods                        methods NAME...
//	call METHOD ARGUMENT           answer TIME JSON
//	time METHOD ARGUMENT MILLIS    samples TIME...
//	restart                        restarted MOMENT
//
//	Event
//	ready
//	registered TYPE NAME
//	first METHOD TIME                             the first call of each method
//	list RECEIVED DECODED DEVICES UNHEALTHY       a device list, at those two moments
//	report MOMENT BYTES                           a report has reached the cache
//	ping, closed                                  a keep-alive ping was sent; a plugin hung up
package host

import (
	"encoding/json"
	"flag"
	"log"
	"strings"
	"time"

	"davit.io/e2e/internal/wire"
)

// A p99 or even a median needs some samples, however slow the call.
const leastSamples = 20

// Run reads the command line, and obeys commands until standard input ends.
func (h *Host) Run() {
	flag.Parse()
	h.dir = flag.Arg(1)
	switch flag.Arg(0) {
	case "watch":
		wire.WatchCreated(h.dir, h.discover)
	case "register":
		h.restart()
	default:
		log.Fatal("arguments: [FLAG...] watch|register DIR")
	}
	wire.Say("ready")
	wire.Commands(h.obey)
}

func (h *Host) obey(words []string) {
	switch words[0] {
	case "methods":
		wire.Say("methods", strings.Join(h.plugin.Load().methodNames(), " "))
	case "call":
		plugin, method := h.plugin.Load().method(words[1])
		raw, took, err := plugin.call(method, wire.Encode(method.request(words[2])))
		wire.Check(err)
		answer := method.answer()
		wire.Check(raw.Decode(answer))
		wire.Say("answer", took.Nanoseconds(), string(wire.Must(json.Marshal(answer))))
	case "time":
		// Coding stays outside the timed part, which then holds little but the plugin's share.
		plugin, method := h.plugin.Load().method(words[1])
		request := wire.Encode(method.request(words[2]))
		end := time.Now().Add(time.Duration(wire.Number(words[3])) * time.Millisecond)
		var samples []float64
		for len(samples) < leastSamples || time.Now().Before(end) {
			_, took, err := plugin.call(method, request)
			wire.Check(err)
			samples = append(samples, float64(took))
		}
		wire.SaySamples(samples)
	case "restart":
		wire.Say("restarted", h.restart().UnixNano())
	default:
		log.Fatalf("no command %q", words[0])
	}
}
