package io.davit.core;

import static io.davit.core.internal.WithRuntime.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.core.internal.status.Metrics;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.Socket;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class HttpEndpointTest {
  private final List<Socket> clients = new ArrayList<>();
  private final Bare part = new Bare("part");
  private NodeAgent agent;

  private void serve(InetAddress address) {
    agent = NodeAgent.builder().add(part).httpPort(0).httpAddress(address).build();
    agent.start();
  }

  private void serve() {
    serve(InetAddress.getLoopbackAddress());
  }

  @AfterEach
  void close() throws IOException {
    for (Socket client : clients) {
      client.close();
    }
    if (agent != null) {
      agent.close();
    }
  }

  private Socket send(String text) throws IOException {
    InetSocketAddress address = agent.httpAddress().orElseThrow();
    Socket client = new Socket(address.getAddress(), address.getPort());
    clients.add(client);
    client.setSoTimeout(60_000);
    client.getOutputStream().write(text.getBytes(UTF_8));
    return client;
  }

  private static String answer(Socket client) throws IOException {
    String text = new String(client.getInputStream().readAllBytes(), UTF_8);
    return text.substring(9, 13) + text.substring(text.indexOf("\r\n\r\n") + 4);
  }

  private String get(String target) throws IOException {
    return answer(send("GET " + target + " HTTP/1.1\r\nConnection: close\r\n\r\n"));
  }

  @Test
  void answersProbesAmongStalledClientsAndDropsThem() throws IOException {
    serve();
    for (int i = 0; i < 300; i++) {
      send("GET /healthz HT");
    }
    assertThat(get("/healthz")).isEqualTo("200 ok\n");

    for (Socket stalled : clients.subList(0, 300)) {
      stalled.shutdownOutput();
      assertDropped(stalled);
    }
    assertThat(get("/readyz")).isEqualTo("200 ok\n");
  }

  @Test
  void dropsAClientThatNeverFinishesItsRequest() throws IOException {
    serve();
    assertDropped(send("GET /healthz HT"));
  }

  private static void assertDropped(Socket client) throws IOException {
    try {
      client.getInputStream().readAllBytes(); // ends only when the server has closed its side
    } catch (SocketException reset) {
      assertThat(reset).hasMessageContaining("reset");
    }
  }

  @Test
  void answersHeadAndAClientThatHasFinishedWritingAndRefusesTheRest() throws IOException {
    serve();
    Socket halfClosed = send("GET /healthz/ HTTP/1.0\r\n\r\n");
    halfClosed.shutdownOutput();
    assertThat(answer(halfClosed)).isEqualTo("200 ok\n");
    assertThat(answer(send("HEAD /healthz HTTP/1.1\r\n\r\n"))).isEqualTo("200 ");
    assertThat(answer(send("POST /healthz HTTP/1.1\r\n\r\n"))).startsWith("405");
    assertThat(answer(send("hello\r\n\r\n"))).startsWith("400");
    assertThat(get("/healthz?a=%zz")).startsWith("400");
  }

  @Test
  void servesAComponentsPagesUntilItStops() throws IOException {
    serve();
    part.context.addJsonPage(
        "/pool/leases",
        query ->
            switch (query.getOrDefault("pod", "")) {
              case "" -> throw new IllegalArgumentException("give pod");
              case "gone" -> throw new NoSuchElementException("no such pod");
              case "bad" -> throw new IOException("no disk");
              default -> '"' + query.get("pod") + '"';
            });

    assertThat(get("/pool/leases?pod=a%2Fb+%C3%A4")).isEqualTo("200 \"a/b ä\"");
    assertThat(get("/pool/leases")).isEqualTo("400 give pod\n");
    assertThat(get("/pool/leases?pod=a&pod=b")).isEqualTo("400 parameter \"pod\" is repeated\n");
    assertThat(get("/pool/leases?pod=gone")).isEqualTo("404 no such pod\n");
    assertThat(get("/pool/leases?pod=bad")).isEqualTo("500 no disk\n");
    assertThat(get("/")).contains("/pool/leases");
    for (String taken : List.of("/pool/leases", "/healthz")) {
      assertThatThrownBy(() -> part.context.addTextPage(taken, query -> ""))
          .hasMessage("the agent already has a page at " + taken);
    }
    assertThatThrownBy(() -> part.context.addTextPage("leases", query -> ""))
        .hasMessageContaining("must be like /leases");

    part.close();
    assertThat(get("/pool/leases?pod=a")).startsWith("404");
  }

  @Test
  void aPageThatHangsKeepsNoProbeWaiting() throws Exception {
    serve();
    CountDownLatch entered = new CountDownLatch(1);
    part.context.addTextPage(
        "/slow",
        query -> {
          entered.countDown();
          new CountDownLatch(1).await();
          return "";
        });
    for (int i = 0; i < 20; i++) {
      send("GET /slow HTTP/1.1\r\n\r\n");
    }
    eventually().until(() -> entered.getCount() == 0);
    assertThat(get("/healthz")).isEqualTo("200 ok\n");
  }

  @Test
  void namesNoPodProfileOrPluginBeyondLoopback() throws IOException {
    Optional<InetAddress> own =
        NetworkInterface.networkInterfaces()
            .flatMap(NetworkInterface::inetAddresses)
            .filter(address -> address instanceof Inet4Address && !address.isLoopbackAddress())
            .findFirst();
    assumeTrue(own.isPresent(), "this machine has only loopback");
    serve(own.get());
    part.health = ComponentHealth.notReady("cannot allocate for pod secret");
    part.context.addTextPage("/leases", query -> "secret");
    Metrics metrics = ComponentRuntime.of(part.context).metrics();
    metrics.gauge("kill_pod", 1, "state", "done", "pod_name", "secret-1");
    metrics.gauge("kill_pod", 1, "state", "done", "pod_name", "secret\",state=\"2\\");
    metrics.cost("poll_cost", 2000, "plugin", "secret-1");
    metrics.cost("poll_cost", 5000, "plugin", "secret-2");
    part.context.meterRegistry().counter("leases", "pool", "a", "podName", "secret").increment();

    assertThat(get("/healthz")).isEqualTo("200 ok\n");
    assertThat(get("/readyz")).isEqualTo("503 failing\n");
    assertThat(get("/plugins")).startsWith("403");
    assertThat(get("/leases")).startsWith("403");
    assertThat(get("/metrics"))
        .doesNotContain("secret")
        .contains(
            "\nkill_pod{state=\"done\"} 2.0\n",
            "\npoll_cost_count 2.0\n",
            "\npoll_cost_sum 7.0\n",
            "\npoll_cost_max 5.0\n",
            "\nleases_total{pool=\"a\"} 1.0\n",
            "\ncomponent_live 1\n",
            "\ncomponent_ready 0\n");
  }

  @Test
  void saysThatThePortIsTaken() {
    serve();
    int port = agent.httpAddress().orElseThrow().getPort();
    assertThatThrownBy(NodeAgent.builder().add(new Bare("b")).httpPort(port).build()::start)
        .hasMessageContaining("cannot serve HTTP on");
  }

  @Test
  void variablesFillOnlyWhatTheBuilderLeftUnset() {
    Settings settings = new Settings();
    settings.fillFrom(Map.of("DAVIT_HTTP_PORT", " 9090\n", "DAVIT_HTTP_ADDRESS", "[::]"));
    settings.fillFrom(Map.of("DAVIT_HTTP_PORT", "1", "DAVIT_HTTP_ADDRESS", "127.0.0.1"));
    assertThat(settings.httpPort).isEqualTo(9090);
    assertThat(settings.httpAddress.isAnyLocalAddress()).isTrue();
    assertThatThrownBy(() -> new Settings().fillFrom(Map.of("DAVIT_HTTP_PORT", "65536")))
        .hasMessage("$DAVIT_HTTP_PORT \"65536\" must be from 0 to 65535");
  }
}
