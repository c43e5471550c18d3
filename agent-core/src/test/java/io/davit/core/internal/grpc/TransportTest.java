package io.davit.core.internal.grpc;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.RawPlugin;
import io.davit.core.internal.WithRuntime;
import io.davit.proto.reporter.Empty;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.grpc.ManagedChannel;
import io.grpc.ServerServiceDefinition;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The choice of transport is made once per JVM, so each case runs in a JVM of its own. */
class TransportTest {
  @TempDir Path dir;

  @Test
  void carriesEpollForBothArchitectures() {
    for (String arch : List.of("x86_64", "aarch_64")) {
      assertThat(
              ClassLoader.getSystemResource(
                  "META-INF/native/libio_grpc_netty_shaded_netty_transport_native_epoll_"
                      + arch
                      + ".so"))
          .isNotNull();
    }
  }

  @Test
  void servesQuietlyOnEpollWithFewThreadsAndBoundedMemory() throws Exception {
    assertThat(run("slow-reader", "-XX:ActiveProcessorCount=192", "-XX:MaxDirectMemorySize=16m"))
        .isEqualTo("epoll=true threads=1 tls=false\nthe slow reader ends on 100000\n");
  }

  @Test
  void fallsBackToNioWhenTheLibraryCannotBeUnpacked() throws Exception {
    assertThat(run("plain", "-Djava.io.tmpdir=/proc/self"))
        .isEqualTo("epoll=false threads=1 tls=false\n");
  }

  @Test
  void fallsBackToNioOnAnArchitectureWithNoLibrary() throws Exception {
    assertThat(run("plain", "-Dos.arch=s390x")).isEqualTo("epoll=false threads=1 tls=false\n");
  }

  @Test
  void loadsNoLibraryBesideMusl() throws Exception {
    assertThat(run("musl")).isEqualTo("epoll=false threads=1 tls=false\n");
  }

  @Test
  void loadsNeitherFlightRecorderEventsNorASecondAllocator() throws Exception {
    assertThat(run("own-process", "-verbose:class"))
        .contains("PooledByteBufAllocator")
        .doesNotContain("jdk.jfr.internal.MetadataRepository", "AdaptivePoolingAllocator");
  }

  private String run(String mode, String... flags) throws Exception {
    Path config =
        Files.writeString(
            dir.resolve("logback.xml"),
            "<configuration><appender name='out' class='ch.qos.logback.core.ConsoleAppender'><encoder><pattern>%m%n</pattern></encoder></appender>"
                + "<root level='WARN'><appender-ref ref='out'/></root></configuration>");
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:+UseSerialGC",
                // Netty warns on a machine with no hardware address.
                "-Dio.grpc.netty.shaded.io.netty.machineId=00:00:00:00:00:01",
                "-XX:TieredStopAtLevel=1",
                "-Dlogback.configurationFile=" + config,
                "-XX:+IgnoreUnrecognizedVMOptions",
                "--enable-native-access=ALL-UNNAMED",
                "-Dsun.misc.unsafe.memory.access=allow"));
    command.addAll(List.of(flags));
    command.addAll(
        List.of(
            "-cp",
            System.getProperty("java.class.path"),
            Child.class.getName(),
            dir.toString(),
            mode));
    Process child = new ProcessBuilder(command).redirectErrorStream(true).start();
    try {
      return new String(child.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    } finally {
      child.destroyForcibly();
    }
  }

  static final class Child {
    private Child() {}

    public static void main(String[] args) throws Exception {
      Path dir = Path.of(args[0]);
      Object mapped = "";
      if (args[1].equals("own-process")) {
        NettyProperties.tuneProcess();
      }
      Object properties = System.getProperties().clone();
      if (args[1].equals("musl")) {
        try (FileChannel loader =
            FileChannel.open(Files.writeString(dir.resolve("ld-musl-x86_64.so.1"), "x"))) {
          mapped = loader.map(FileChannel.MapMode.READ_ONLY, 0, 1);
        }
      }
      try (ComponentRuntime runtime = ComponentRuntime.standalone("child");
          UnixServer server =
              UnixServer.open(
                  runtime.transport(), dir.resolve("a.sock"), RawPlugin.named("one").services())) {
        for (int i = 0; i < 100; i++) {
          ManagedChannel channel = runtime.transport().dial(server.socket());
          RawPlugin.ask(channel).get();
          channel.shutdownNow();
        }
        String maps = Files.readString(Path.of("/proc/self/maps"));
        long threads =
            Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().matches("davit.*|grpc.*"))
                .count();
        System.out.println(
            "epoll="
                + maps.contains("native_epoll")
                + " threads="
                + threads
                + " tls="
                + maps.contains("tcnative"));
        System.getProperties().keySet().stream()
            .filter(key ->
                key.toString().contains("netty") && !((Map<?, ?>) properties).containsKey(key))
            .forEach(key -> System.out.println("left set: " + key));
        if (args[1].equals("slow-reader")) {
          outrunAReader(runtime, dir.resolve("b.sock"));
        }
      } finally {
        java.lang.ref.Reference.reachabilityFence(mapped);
      }
    }

    private static void outrunAReader(ComponentRuntime runtime, Path socket) throws Exception {
      var method = ReporterPluginGrpc.getListAndWatchReportContentMethod();
      LatestValue<GetReportContentResponse> latest = new LatestValue<>();
      var service =
          ServerServiceDefinition.builder(ReporterPluginGrpc.SERVICE_NAME)
              .addMethod(method, latest.handler())
              .build();
      try (UnixServer server = UnixServer.open(runtime.transport(), socket, List.of(service))) {
        ManagedChannel channel = runtime.transport().dial(server.socket());
        var reports =
            ReporterPluginGrpc.newBlockingStub(channel)
                .listAndWatchReportContent(Empty.getDefaultInstance());
        WithRuntime.eventually().until(() -> latest.subscribers() == 1);
        ByteString padding = ByteString.copyFrom(new byte[16 << 10]);
        for (int i = 1; i <= 100_000; i++) {
          var field = ReportField.newBuilder().setFieldName(Integer.toString(i)).setValue(padding);
          latest.set(
              GetReportContentResponse.newBuilder()
                  .addContent(ReportContent.newBuilder().addField(field))
                  .build());
        }
        String last;
        do {
          last = reports.next().getContent(0).getField(0).getFieldName();
        } while (!last.equals("100000"));
        System.out.println("the slow reader ends on " + last);
        channel.shutdownNow();
      }
    }
  }
}
