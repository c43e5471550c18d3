package wire

import (
	"context"
	"flag"
	"net"
	"os"
	"path"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// KubeletSocket is the file on which a host takes Register calls.
const KubeletSocket = "kubelet.sock"

var trace = flag.Bool("trace", false, `print "served METHOD AUTHORITY" for each call`)

// NewServer returns a server whose calls can be traced.
func NewServer() *grpc.Server {
	if *trace {
		return grpc.NewServer(grpc.UnaryInterceptor(traceCall), grpc.StreamInterceptor(traceStream))
	}
	return grpc.NewServer()
}

func traceCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	defer Trace(ctx)
	return next(ctx, request)
}

func traceStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	Trace(stream.Context())
	return next(server, stream)
}

// Trace tells of a call if asked to. A server that takes no interceptor calls it in each method.
func Trace(ctx context.Context) {
	if *trace {
		method, _ := grpc.Method(ctx)
		Say("served", path.Base(method), metadata.ValueFromIncomingContext(ctx, ":authority"))
	}
}

// Serve answers on a socket, which appears only once it listens.
func Serve(server *grpc.Server, socket string) {
	hidden := filepath.Join(filepath.Dir(socket), "."+filepath.Base(socket))
	listener := Must(net.Listen("unix", hidden))
	go server.Serve(listener)
	Check(os.Rename(hidden, socket))
}

// Dial returns a client as a plugin makes one.
func Dial(socket string) *grpc.ClientConn {
	return Must(grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials())))
}

// WatchCreated reports each file that appears in a directory from now on, one at a time.
func WatchCreated(dir string, created func(file string)) {
	watcher := Must(fsnotify.NewWatcher())
	Check(watcher.Add(dir))
	go func() {
		for {
			select {
			case event := <-watcher.Events:
				if event.Has(fsnotify.Create) {
					created(event.Name)
				}
			case err := <-watcher.Errors:
				Check(err)
			}
		}
	}()
}
