// Go-nri-plugin runs plugins on NRI's own stub, until standard input ends.
//
//	go-nri-plugin annotations|clock SOCKET INDEX...
//
// "annotations" is the twin of the example nri-annotations. Its variables begin with GO_, so that
// both can run at once. "clock" prints "seen INDEX MOMENT" for each event that a container's first
// instruction waits for, so that two clocks time the plugins between them. Once the container runs,
// it prints "started CPUS VARIABLE...".
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
)

func main() {
	kind, socket := os.Args[1], os.Args[2]
	for _, index := range os.Args[3:] {
		var plugin any = annotations{}
		if kind == "clock" {
			plugin = &clock{index: index}
		}
		connection, err := stub.New(plugin,
			stub.WithPluginName("go-"+kind), stub.WithPluginIdx(index), stub.WithSocketPath(socket))
		if err == nil {
			err = connection.Start(context.Background())
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type annotations struct{}

func (annotations) CreateContainer(_ context.Context, pod *api.PodSandbox, _ *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	adjustment := &api.ContainerAdjustment{}
	for key, value := range pod.Annotations {
		if name, ok := strings.CutPrefix(key, "env.example.com/"); ok {
			adjustment.AddEnv("GO_"+name, value)
		}
	}
	return adjustment, nil, nil
}

// clock holds its lines back until the container runs, since their reader would compete for a CPU.
type clock struct {
	index string
	lines strings.Builder
}

func (c *clock) note() error {
	_, err := fmt.Fprintln(&c.lines, "seen", c.index, time.Now().UnixNano())
	return err
}

func (c *clock) RunPodSandbox(context.Context, *api.PodSandbox) error { return c.note() }

func (c *clock) CreateContainer(context.Context, *api.PodSandbox, *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	return nil, nil, c.note()
}

func (c *clock) PostCreateContainer(context.Context, *api.PodSandbox, *api.Container) error {
	return c.note()
}

func (c *clock) StartContainer(context.Context, *api.PodSandbox, *api.Container) error {
	return c.note()
}

func (c *clock) PostStartContainer(_ context.Context, _ *api.PodSandbox, container *api.Container) error {
	defer c.lines.Reset()
	_, err := fmt.Printf("%sstarted %s %s\n", c.lines.String(),
		container.GetLinux().GetResources().GetCpu().GetCpus(), strings.Join(container.Env, " "))
	return err
}
