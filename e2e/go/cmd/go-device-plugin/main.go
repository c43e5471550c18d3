// Go-device-plugin is the twin of BenchDevicePlugin. It is a program of its own so that its start-up
// and memory figures carry no Kubernetes client.
//
//	go-device-plugin [-trace] DIR COUNT
//
// The command "change COUNT POSITION" offers that many devices and flips the health of one. With
// "renew" for "change", it makes every device anew.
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
	plugin.list.Set(&api.ListAndWatchResponse{Devices: resized(nil, wire.Number(flag.Arg(1)))})
	wire.WatchCreated(dir, func(file string) {
		if filepath.Base(file) == wire.KubeletSocket {
			plugin.register(dir)
		}
	})
	plugin.register(dir)
	wire.Commands(func(words []string) {
		plugin.change(wire.Number(words[1]), wire.Number(words[2]), words[0] == "renew")
	})
}

type plugin struct {
	api.UnimplementedDevicePluginServer
	list        wire.Latest[api.ListAndWatchResponse]
	registering sync.Mutex
	server      *grpc.Server
}

func (p *plugin) change(count, position int, anew bool) {
	current, _ := p.list.Get()
	kept, health := current.Devices, api.Unhealthy
	if position < len(kept) && kept[position].Health == api.Unhealthy {
		health = api.Healthy
	}
	if anew {
		kept = nil
	}
	devices := resized(kept, count)
	devices[position] = &api.Device{ID: devices[position].ID, Health: health}
	p.list.Set(&api.ListAndWatchResponse{Devices: devices})
}

func resized(kept []*api.Device, count int) []*api.Device {
	devices := make([]*api.Device, count)
	for i := copy(devices, kept); i < count; i++ {
		devices[i] = &api.Device{ID: idPrefix + strconv.Itoa(i), Health: api.Healthy}
	}
	return devices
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
