package main

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	device "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"davit.io/e2e/internal/qrm"
	"davit.io/e2e/internal/wire"
)

// host registers plugins. The newest replaces the one before.
type host struct {
	dir    string
	server *grpc.Server
	plugin atomic.Pointer[plugin]
}

func (h *host) discover(socket string) {
	if name := filepath.Base(socket); strings.HasPrefix(name, ".") || !strings.HasSuffix(name, ".sock") {
		return
	}
	if err := h.registerWatched(socket); err != nil {
		log.Printf("cannot register %s: %v", socket, err)
	}
}

func (h *host) registerWatched(socket string) error {
	registrar, err := connect(socket, registrationMethods)
	if err != nil {
		return err
	}
	var info registration.PluginInfo
	if err := registrar.ask("GetInfo", &info); err != nil {
		return err
	}
	kind, known := kinds[info.Type]
	if !known || !slices.Contains(info.SupportedVersions, kind.version) {
		return fmt.Errorf("cannot host %v", &info)
	}
	if info.Endpoint != "" {
		socket = info.Endpoint
	}
	if err := h.adopt(kind, socket, registrar); err != nil {
		return err
	}
	if err := registrar.ask("NotifyRegistrationStatus", &registration.RegistrationStatusResponse{}); err != nil {
		return err
	}
	wire.Say("registered", info.Type, info.Name)
	return nil
}

// adopt dials the plugin's service and makes the calls that are part of registering it.
func (h *host) adopt(kind kind, socket string, registrar *plugin) error {
	adopted, err := connect(socket, kind.methods)
	if err != nil {
		return err
	}
	adopted.registrar = registrar
	h.plugin.Swap(adopted).close()
	return kind.begin(adopted)
}

// restart does what a starting kubelet does, and returns the moment at which its socket appeared.
func (h *host) restart() time.Time {
	if h.server != nil {
		h.server.Stop()
	}
	h.plugin.Swap(nil).close()
	for _, file := range wire.Must(os.ReadDir(h.dir)) {
		if file.Type() == fs.ModeSocket {
			// The plugin may be removing it as well.
			_ = os.Remove(filepath.Join(h.dir, file.Name()))
		}
	}
	h.server = grpc.NewServer()
	device.RegisterRegistrationServer(h.server, deviceRegistrar{host: h})
	qrm.RegisterRegistrationServer(h.server, qrmRegistrar{host: h})
	now := time.Now()
	wire.Serve(h.server, filepath.Join(h.dir, wire.KubeletSocket))
	return now
}

func (h *host) registerDirect(pluginType, name, version, endpoint string) error {
	kind := kinds[pluginType]
	if version != kind.version {
		return fmt.Errorf("version %q is not %s", version, kind.version)
	}
	if err := h.adopt(kind, filepath.Join(h.dir, endpoint), nil); err != nil {
		return err
	}
	wire.Say("registered", pluginType, name)
	return nil
}

type deviceRegistrar struct {
	device.UnimplementedRegistrationServer
	host *host
}

func (d deviceRegistrar) Register(_ context.Context, r *device.RegisterRequest) (*device.Empty, error) {
	return &device.Empty{}, d.host.registerDirect(registration.DevicePlugin, r.ResourceName, r.Version, r.Endpoint)
}

type qrmRegistrar struct {
	qrm.UnimplementedRegistrationServer
	host *host
}

func (q qrmRegistrar) Register(_ context.Context, r *qrm.RegisterRequest) (*qrm.Empty, error) {
	return &qrm.Empty{}, q.host.registerDirect("ResourcePlugin", r.ResourceName, r.Version, r.Endpoint)
}
