package io.davit.skeleton;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.NodeAgent;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.Duration;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class HttpLimitsTest {
  @Test
  void moreStalledClientsThanThreadsKeepAProbeWaitingOnlyUntilTheirDeadline(Sandbox sandbox)
      throws Exception {
    NodeAgent agent =
        sandbox.start(
            NodeAgent.builder()
                .add(
                    PluginRegistrationWrapper.builder((EvictionPlugin) () -> "idle")
                        .pluginDir(sandbox.dir())
                        .build())
                .scheduler(sandbox.clock())
                .httpPort(0)
                .build());
    InetSocketAddress address = agent.httpAddress().orElseThrow();
    for (int i = 0; i < 17; i++) {
      sandbox.closeAfter(send(address, "GET /healthz HT"));
    }

    Awaitility.await()
        .atMost(Duration.ofSeconds(60))
        .pollDelay(Duration.ZERO)
        .ignoreExceptionsInstanceOf(IOException.class)
        .until(() -> {
          sandbox.clock().advance(Duration.ofSeconds(11));
          try (Socket probe = send(address, "GET /healthz HTTP/1.0\r\n\r\n")) {
            probe.setSoTimeout(1000);
            return new String(probe.getInputStream().readAllBytes(), UTF_8).contains(" 200 ");
          }
        });
  }

  private static Socket send(InetSocketAddress address, String text) throws IOException {
    Socket socket = new Socket(address.getAddress(), address.getPort());
    socket.getOutputStream().write(text.getBytes(UTF_8));
    return socket;
  }
}
