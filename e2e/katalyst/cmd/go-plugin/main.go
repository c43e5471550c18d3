// Go-plugin serves plugins on Katalyst's own skeleton. Each kind has a Java twin that gives the
// benchmark's requests the same answers.
//
//	go-plugin [FLAG...] eviction|reporter|qrm DIR
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kubewharf/katalyst-api/pkg/plugins/skeleton"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	qrmapi "k8s.io/kubelet/pkg/apis/resourceplugin/v1alpha1"

	"davit.io/e2e/internal/wire"
)

var (
	count  = flag.Int("count", 1, "how many plugins to serve, each under its own name")
	every  = flag.Duration("every", 0, "reporter: change the report this often")
	calm   = flag.Bool("calm", false, "eviction: never say that the threshold is met")
	grace  = flag.Int64("grace", 0, "eviction: the threshold's grace period in seconds")
	single = flag.Bool("single-numa-node", false, "qrm: give hints for NUMA node 0 alone")
	legacy = flag.Bool("legacy", false, "qrm: call Register on the directory's kubelet.sock")
)

func main() {
	flag.Parse()
	kind, dir := flag.Arg(0), flag.Arg(1)
	for i := range *count {
		name := "bench-" + kind
		if i > 0 {
			name += "-" + strconv.Itoa(i)
		}
		wrapper := wire.Must(skeleton.NewRegistrationPluginWrapper(newPlugin(kind, named(name)), []string{dir}, nil))
		wrapper.RegistrationServer = observed{wrapper.RegistrationServer}
		wire.Check(wrapper.Start())
		awaitFile(filepath.Join(dir, name+".sock"))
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

func newPlugin(kind string, name named) skeleton.GenericPlugin {
	switch kind {
	case "eviction":
		return eviction{name}
	case "reporter":
		return newReporter(name)
	case "qrm":
		return &qrm{named: name, pods: map[string]*qrmapi.ContainerResources{}}
	}
	log.Fatalf("no plugin kind %q", kind)
	return nil
}

// The skeleton serves in the background, and does not tell when it has begun.
func awaitFile(file string) {
	for _, err := os.Stat(file); err != nil; _, err = os.Stat(file) {
		time.Sleep(time.Millisecond)
	}
}

// named is a plugin with nothing to start or stop.
type named string

func (n named) Name() string { return string(n) }
func (named) Start() error   { return nil }
func (named) Stop() error    { return nil }

// observed tells of the calls to the skeleton's registration service.
type observed struct {
	registration.RegistrationServer
}

func (o observed) GetInfo(ctx context.Context, request *registration.InfoRequest) (*registration.PluginInfo, error) {
	defer wire.Trace(ctx)
	return o.RegistrationServer.GetInfo(ctx, request)
}

func (o observed) NotifyRegistrationStatus(ctx context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	defer wire.Trace(ctx)
	wire.Say("notified", status.PluginRegistered, status.Error)
	return o.RegistrationServer.NotifyRegistrationStatus(ctx, status)
}
