// Go-plugin serves plugins that a host finds by watching a directory. Each kind has a Java twin
// that gives the same answers.
//
//	go-plugin [FLAG...] eviction|reporter|qrm|dra DIR
package main

import (
	"context"
	"flag"
	"log"
	"path/filepath"
	"strconv"

	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"davit.io/e2e/internal/wire"
)

var (
	count  = flag.Int("count", 1, "how many plugins to serve, each under its own name")
	every  = flag.Duration("every", 0, "reporter: change the report this often")
	calm   = flag.Bool("calm", false, "eviction: never say that the threshold is met")
	legacy = flag.Bool("legacy", false, "qrm: call Register on the directory's kubelet.sock")
)

var kinds = map[string]func(server *grpc.Server, name string) *registration.PluginInfo{
	"eviction": serveEviction,
	"reporter": serveReporter,
	"qrm":      serveQRM,
	"dra":      serveDRA,
}

func main() {
	flag.Parse()
	kind, dir := flag.Arg(0), flag.Arg(1)
	serve, known := kinds[kind]
	if !known {
		log.Fatalf("no plugin kind %q", kind)
	}
	for i := range *count {
		name := "bench-" + kind
		if i > 0 {
			name += "-" + strconv.Itoa(i)
		}
		server := wire.NewServer()
		info := serve(server, name)
		registration.RegisterRegistrationServer(server, &registrar{info: info})
		wire.Serve(server, filepath.Join(dir, name+".sock"))
		if *legacy {
			registerQRM(dir, name+".sock")
		}
	}
	wire.Say("serving")
	wire.Commands(func(words []string) {
		position := 0
		if len(words) > 2 {
			position = wire.Number(words[2])
		}
		for _, reporter := range reporters {
			reporter.change(wire.Number(words[1]), position)
		}
	})
}

type registrar struct {
	registration.UnimplementedRegistrationServer
	info *registration.PluginInfo
}

func (r *registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return r.info, nil
}

func (r *registrar) NotifyRegistrationStatus(_ context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	wire.Say("notified", status.PluginRegistered, status.Error)
	return &registration.RegistrationStatusResponse{}, nil
}
