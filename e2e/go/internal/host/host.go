package host

import (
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
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"davit.io/e2e/internal/wire"
)

// Kind is a plugin type: its version, its RPCs in an order that makes sense, and the calls that a
// host makes on registering one.
type Kind struct {
	Version string
	Methods []Method
	Begin   func(*Plugin) error
}

// Host registers plugins. The newest replaces the one before.
type Host struct {
	// Kinds is keyed by the type that GetInfo gives.
	Kinds map[string]Kind
	// AddRegistrar serves the Register call, which must lead to RegisterDirect.
	AddRegistrar func(*grpc.Server, *Host)

	dir    string
	server *grpc.Server
	plugin atomic.Pointer[Plugin]
}

const registrationService = "/pluginregistration.Registration/"

var registrationMethods = []Method{
	Unary[registration.PluginInfo](registrationService+"GetInfo", Empty),
	Unary[registration.RegistrationStatusResponse](registrationService+"NotifyRegistrationStatus", accepted),
}

func accepted(string) any { return &registration.RegistrationStatus{PluginRegistered: true} }

func (h *Host) discover(socket string) {
	if name := filepath.Base(socket); strings.HasPrefix(name, ".") || !strings.HasSuffix(name, ".sock") {
		return
	}
	if err := h.registerWatched(socket); err != nil {
		log.Printf("cannot register %s: %v", socket, err)
	}
}

func (h *Host) registerWatched(socket string) error {
	registrar, err := connect(socket, registrationMethods)
	if err != nil {
		return err
	}
	var info registration.PluginInfo
	if err := registrar.Ask("GetInfo", &info); err != nil {
		return err
	}
	kind, known := h.Kinds[info.Type]
	if !known || !slices.Contains(info.SupportedVersions, kind.Version) {
		return fmt.Errorf("cannot host %v", &info)
	}
	if info.Endpoint != "" {
		socket = info.Endpoint
	}
	if err := h.adopt(kind, socket, registrar); err != nil {
		return err
	}
	if err := registrar.Ask("NotifyRegistrationStatus", &registration.RegistrationStatusResponse{}); err != nil {
		return err
	}
	wire.Say("registered", info.Type, info.Name)
	return nil
}

// adopt dials the plugin's service and makes the calls that are part of registering it.
func (h *Host) adopt(kind Kind, socket string, registrar *Plugin) error {
	adopted, err := connect(socket, kind.Methods)
	if err != nil {
		return err
	}
	adopted.registrar = registrar
	h.plugin.Swap(adopted).close()
	return kind.Begin(adopted)
}

// restart does what a starting kubelet does, and returns the moment at which its socket appeared.
func (h *Host) restart() time.Time {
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
	h.AddRegistrar(h.server, h)
	now := time.Now()
	wire.Serve(h.server, filepath.Join(h.dir, wire.KubeletSocket))
	return now
}

// RegisterDirect answers a Register call.
func (h *Host) RegisterDirect(pluginType, name, version, endpoint string) error {
	kind := h.Kinds[pluginType]
	if version != kind.Version {
		return fmt.Errorf("version %q is not %s", version, kind.Version)
	}
	if err := h.adopt(kind, filepath.Join(h.dir, endpoint), nil); err != nil {
		return err
	}
	wire.Say("registered", pluginType, name)
	return nil
}
