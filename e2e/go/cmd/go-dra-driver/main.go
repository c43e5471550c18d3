// Go-dra-driver is the twin of BenchDraDriver.
//
//	go-dra-driver [-trace] DIR
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	resources "k8s.io/api/resource/v1"
	"k8s.io/client-go/rest"
	health "k8s.io/kubelet/pkg/apis/dra-health/v1"
	alpha "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	api "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"davit.io/e2e/internal/kube"
	"davit.io/e2e/internal/wire"
)

const driverName = "bench.example.com"

func main() {
	flag.Parse()
	server := wire.NewServer()
	plugin := &dra{client: kube.Client(resources.SchemeGroupVersion, resources.AddToScheme)}
	plugin.health.Set(&health.NodeWatchResourcesResponse{Devices: []*health.DeviceHealth{{
		Device:          &health.DeviceIdentifier{PoolName: os.Getenv("NODE_NAME"), DeviceName: "dev-0"},
		Health:          health.HealthStatus_HEALTHY,
		LastUpdatedTime: time.Now().Unix(),
	}}})
	api.RegisterDRAPluginServer(server, plugin)
	health.RegisterDRAResourceHealthServer(server, plugin)
	alpha.RegisterDRAResourceHealthServer(server, health.V1ServerWrapper{Server: plugin})
	registration.RegisterRegistrationServer(server, registrar{})
	wire.Serve(server, filepath.Join(flag.Arg(0), "bench-dra.sock"))
	wire.Say("serving")
	wire.Commands(func([]string) {})
}

type registrar struct {
	registration.UnimplementedRegistrationServer
}

func (registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type:              registration.DRAPlugin,
		Name:              driverName,
		SupportedVersions: []string{api.DRAPluginService, "v1.DRAResourceHealth", "v1alpha1.DRAResourceHealth"},
	}, nil
}

func (registrar) NotifyRegistrationStatus(_ context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	wire.Say("notified", status.PluginRegistered, status.Error)
	return &registration.RegistrationStatusResponse{}, nil
}

// dra does the least that a driver can: it fetches and checks each claim. It publishes no slices and
// keeps nothing on disk.
type dra struct {
	api.UnimplementedDRAPluginServer
	health.UnimplementedDRAResourceHealthServer
	client *rest.RESTClient
	health wire.Latest[health.NodeWatchResourcesResponse]
}

func (d *dra) NodePrepareResources(ctx context.Context, request *api.NodePrepareResourcesRequest) (*api.NodePrepareResourcesResponse, error) {
	results := map[string]*api.NodePrepareResourceResponse{}
	for _, claim := range request.Claims {
		devices, err := d.prepare(ctx, claim)
		results[claim.Uid] = &api.NodePrepareResourceResponse{Devices: devices}
		if err != nil {
			results[claim.Uid].Error = err.Error()
		}
	}
	return &api.NodePrepareResourcesResponse{Claims: results}, nil
}

func (d *dra) prepare(ctx context.Context, wanted *api.Claim) (devices []*api.Device, err error) {
	var claim resources.ResourceClaim
	if err := d.client.Get().Namespace(wanted.Namespace).Resource("resourceclaims").Name(wanted.Name).Do(ctx).Into(&claim); err != nil {
		return nil, err
	}
	if string(claim.UID) != wanted.Uid || claim.Status.Allocation == nil {
		return nil, fmt.Errorf("claim %s was replaced or is not allocated", wanted.Name)
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Driver == driverName {
			devices = append(devices, &api.Device{RequestNames: []string{result.Request}, PoolName: result.Pool, DeviceName: result.Device})
		}
	}
	return devices, nil
}

func (d *dra) NodeUnprepareResources(_ context.Context, request *api.NodeUnprepareResourcesRequest) (*api.NodeUnprepareResourcesResponse, error) {
	results := map[string]*api.NodeUnprepareResourceResponse{}
	for _, claim := range request.Claims {
		results[claim.Uid] = &api.NodeUnprepareResourceResponse{}
	}
	return &api.NodeUnprepareResourcesResponse{Claims: results}, nil
}

func (d *dra) NodeWatchResources(_ *health.NodeWatchResourcesRequest, stream health.DRAResourceHealth_NodeWatchResourcesServer) error {
	return d.health.Stream(stream)
}
