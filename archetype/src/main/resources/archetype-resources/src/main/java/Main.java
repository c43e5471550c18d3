package ${package};

import io.davit.core.Component;
import java.net.InetAddress;

/** Runs {@link App} until the pod ends, and serves the probes where the chart expects them. */
public final class Main {
  private Main() {}

  public static void main(String[] args) throws Exception {
    Component.Builder<?> builder = App.builder();
    String port = System.getenv("DAVIT_HTTP_PORT");
    if (port != null) {
      builder.httpPort(Integer.parseInt(port.strip()));
      builder.httpAddress(InetAddress.getByName(System.getenv("DAVIT_HTTP_ADDRESS")));
    }
    builder.build().runUntilShutdown();
  }
}
