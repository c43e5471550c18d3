package host

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/url"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"davit.io/e2e/internal/wire"
)

var (
	authority = flag.String("authority", "path", "the :authority to send: path (as Katalyst does), encoded, localhost or empty")
	ping      = flag.Bool("ping", false, "ping every 10 s, with or without a stream")
)

// dial blocks until the HTTP/2 handshake is done, as the kubelet and Katalyst do.
func dial(socket string) (*grpc.ClientConn, error) {
	sent, known := map[string]string{"path": socket, "encoded": url.PathEscape(socket), "localhost": "localhost", "empty": ""}[*authority]
	if !known {
		log.Fatalf("no authority form %q", *authority)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithAuthority(sent),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
			if err == nil && *ping {
				conn = observed{conn}
			}
			return conn, err
		}),
	}
	if *ping {
		options = append(options, grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, PermitWithoutStream: true}))
	}
	// The target has no endpoint, from which grpc-go would make an authority in place of the empty one.
	client := wire.Must(grpc.NewClient("passthrough:///", options...))
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	client.Connect()
	for state := client.GetState(); state != connectivity.Ready; state = client.GetState() {
		if !client.WaitForStateChange(ctx, state) {
			return nil, errors.Join(fmt.Errorf("cannot dial %s", socket), client.Close())
		}
	}
	if *ping {
		go func() {
			client.WaitForStateChange(context.Background(), connectivity.Ready)
			wire.Say("closed")
		}()
	}
	return client, nil
}

// An HTTP/2 PING with the zero payload that grpc-go uses for keep-alive, and for nothing else.
var keepAliveFrame = append([]byte{0, 0, 8, 6}, make([]byte, 13)...)

type observed struct{ net.Conn }

func (o observed) Write(data []byte) (int, error) {
	if bytes.Equal(data, keepAliveFrame) {
		wire.Say("ping")
	}
	return o.Conn.Write(data)
}
