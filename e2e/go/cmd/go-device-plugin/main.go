// Go-device-plugin is the twin of BenchDevicePlugin. It is a program of its own so that its start-up
// and memory figures carry no Kubernetes client.
//
//	go-device-plugin [-trace] DIR COUNT
//
// The command "change COUNT" offers that many devices and flips the health of the first.
package main

import (
	"context"
	"flag"
	"log"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"davit.io/e2e/internal/wire"
)

const (
	endpoint = "go-device-plugin.sock"
	idPrefix = "dev-"
)

func main() {
	flag.Parse()
	dir := flag.Arg(0)
	plugin := &plugin{}
	plugin.offer(wire.Number(flag.Arg(1)), api.Healthy)
	wire.WatchCreated(dir, func(file string) {
		if filepath.Base(file) == wire.KubeletSocket {
			plugin.register(dir)
		}
	})
	plugin.register(dir)
	health, next := api.Healthy, api.Unhealthy
	wire.Commands(func(words []string) {
		health, next = next, health
		plugin.offer(wire.Number(words[1]), health)
	})
}

type plugin struct {
	api.UnimplementedDevicePluginServer
	list        wire.Latest[api.ListAndWatchResponse]
	registering sync.Mutex
	server      *grpc.Server
}

func (p *plugin) offer(count int, firstHealth string) {
	current, _ := p.list.Get()
	devices := slices.Clone(current.GetDevices()[:min(count, len(current.GetDevices()))])
	for i := len(devices); i < count; i++ {
		devices = append(devices, &api.Device{ID: idPrefix + strconv.Itoa(i), Health: api.Healthy})
	}
	devices[0] = &api.Device{ID: devices[0].ID, Health: firstHealth}
	p.list.Set(&api.ListAndWatchResponse{Devices: devices})
}

// A starting kubelet deletes every socket, so each registration serves anew.
func (p *plugin) register(dir string) {
	p.registering.Lock()
	defer p.registering.Unlock()
	if p.server != nil {
		p.server.Stop()
	}
	p.server = wire.NewServer()
	api.RegisterDevicePluginServer(p.server, p)
	wire.Serve(p.server, filepath.Join(dir, endpoint))

	kubelet := wire.Dial(filepath.Join(dir, wire.KubeletSocket))
	defer kubelet.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	request := &api.RegisterRequest{Version: api.Version, Endpoint: endpoint, ResourceName: "example.com/bench"}
	if _, err := api.NewRegistrationClient(kubelet).Register(ctx, request, grpc.WaitForReady(true)); err != nil {
		log.Printf("cannot register; waiting for a new kubelet: %v", err)
	}
}

func (p *plugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{PreStartRequired: true, GetPreferredAllocationAvailable: true}, nil
}

func (p *plugin) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	return p.list.Stream(stream)
}

func (p *plugin) GetPreferredAllocation(_ context.Context, request *api.PreferredAllocationRequest) (*api.PreferredAllocationResponse, error) {
	response := &api.PreferredAllocationResponse{}
	for _, container := range request.ContainerRequests {
		ids := slices.Sorted(slices.Values(container.AvailableDeviceIDs))
		last := ids[max(0, len(ids)-int(container.AllocationSize)):]
		response.ContainerResponses = append(response.ContainerResponses, &api.ContainerPreferredAllocationResponse{DeviceIDs: last})
	}
	return response, nil
}

func (p *plugin) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	list, _ := p.list.Get()
	response := &api.AllocateResponse{}
	for _, container := range request.ContainerRequests {
		granted := &api.ContainerAllocateResponse{}
		for _, id := range container.DevicesIds {
			index, err := strconv.Atoi(strings.TrimPrefix(id, idPrefix))
			if err != nil || index < 0 || index >= len(list.Devices) {
				return nil, status.Errorf(codes.NotFound, "no device %q", id)
			}
			node := "/dev/bench/" + id
			granted.Devices = append(granted.Devices, &api.DeviceSpec{HostPath: node, ContainerPath: node, Permissions: "rw"})
		}
		response.ContainerResponses = append(response.ContainerResponses, granted)
	}
	return response, nil
}

func (p *plugin) PreStartContainer(context.Context, *api.PreStartContainerRequest) (*api.PreStartContainerResponse, error) {
	return &api.PreStartContainerResponse{}, nil
}
