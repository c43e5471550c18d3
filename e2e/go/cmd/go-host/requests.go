package main

// Sample requests. The argument is a size, or for DRA a claim as NAMESPACE/NAME/UID.

import (
	"strings"

	device "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"

	"davit.io/e2e/internal/wire"
)

// deviceIDs leaves out the first device of the list, whose health comes and goes.
func deviceIDs(count int) (ids []string) {
	for _, offered := range deviceList.Load().Devices[1:][:count] {
		ids = append(ids, offered.ID)
	}
	return ids
}

func preferDevices(size string) any {
	count := wire.Number(size)
	return &device.PreferredAllocationRequest{ContainerRequests: []*device.ContainerPreferredAllocationRequest{
		{AvailableDeviceIDs: deviceIDs(2 * count), AllocationSize: int32(count)},
	}}
}

func allocateDevices(size string) any {
	return &device.AllocateRequest{ContainerRequests: []*device.ContainerAllocateRequest{{DevicesIds: deviceIDs(wire.Number(size))}}}
}

func preStartDevices(size string) any {
	return &device.PreStartContainerRequest{DevicesIds: deviceIDs(wire.Number(size))}
}

func claims(claim string) []*dra.Claim {
	parts := strings.Split(claim, "/")
	return []*dra.Claim{{Namespace: parts[0], Name: parts[1], Uid: parts[2]}}
}

func prepareClaim(claim string) any { return &dra.NodePrepareResourcesRequest{Claims: claims(claim)} }

func unprepareClaim(claim string) any {
	return &dra.NodeUnprepareResourcesRequest{Claims: claims(claim)}
}
