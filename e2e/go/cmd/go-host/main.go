// Go-host hosts device plugins and DRA drivers, as the kubelet would. Package host has its commands.
package main

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	device "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	health "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"davit.io/e2e/internal/host"
	"davit.io/e2e/internal/wire"
)

func main() {
	(&host.Host{Kinds: kinds, AddRegistrar: func(server *grpc.Server, h *host.Host) {
		device.RegisterRegistrationServer(server, registrar{host: h})
	}}).Run()
}

var kinds = map[string]host.Kind{
	registration.DevicePlugin: {Version: device.Version, Methods: []host.Method{
		host.Unary[device.DevicePluginOptions](device.DevicePlugin_GetDevicePluginOptions_FullMethodName, host.Empty),
		host.Streaming[device.ListAndWatchResponse](device.DevicePlugin_ListAndWatch_FullMethodName),
		host.Unary[device.PreferredAllocationResponse](device.DevicePlugin_GetPreferredAllocation_FullMethodName, preferDevices),
		host.Unary[device.AllocateResponse](device.DevicePlugin_Allocate_FullMethodName, allocateDevices),
		host.Unary[device.PreStartContainerResponse](device.DevicePlugin_PreStartContainer_FullMethodName, preStartDevices),
	}, Begin: beginDevices},

	registration.DRAPlugin: {Version: dra.DRAPluginService, Methods: []host.Method{
		host.Streaming[health.NodeWatchResourcesResponse](health.DRAResourceHealth_NodeWatchResources_FullMethodName),
		host.Unary[dra.NodePrepareResourcesResponse](dra.DRAPlugin_NodePrepareResources_FullMethodName, prepareClaim),
		host.Unary[dra.NodeUnprepareResourcesResponse](dra.DRAPlugin_NodeUnprepareResources_FullMethodName, unprepareClaim),
	}, Begin: func(*host.Plugin) error { return nil }},
}

type registrar struct {
	device.UnimplementedRegistrationServer
	host *host.Host
}

func (d registrar) Register(_ context.Context, r *device.RegisterRequest) (*device.Empty, error) {
	return &device.Empty{}, d.host.RegisterDirect(registration.DevicePlugin, r.ResourceName, r.Version, r.Endpoint)
}

// What the stream last brought.
var deviceList atomic.Pointer[device.ListAndWatchResponse]

func beginDevices(p *host.Plugin) error {
	if err := p.Ask("GetDevicePluginOptions", &device.DevicePluginOptions{}); err != nil {
		return err
	}
	return host.Follow(p, "ListAndWatch", func(message *wire.Raw) {
		received := time.Now()
		var list device.ListAndWatchResponse
		wire.Check(message.Decode(&list))
		deviceList.Store(&list)
		decoded, unhealthy := time.Now(), 0
		for _, offered := range list.Devices {
			if offered.Health != device.Healthy {
				unhealthy++
			}
		}
		wire.Say("list", received.UnixNano(), decoded.UnixNano(), len(list.Devices), unhealthy)
	})
}
