package io.davit.e2e;

import static com.google.common.base.Preconditions.checkState;
import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.io.Closer;
import io.davit.e2e.FaultSubject.Role;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;

/** Something that goes wrong on a node. Faults with different targets can be under way at once. */
record Fault(String kind, String target, Strike strike) {
  interface Strike {
    Repair begin() throws IOException;
  }

  /** Ends the fault, as an operator, a supervisor or time would. It never helps a process along. */
  interface Repair {
    void end() throws IOException;
  }

  static final String KILL = "kill";
  static final String UPDATE = "update";

  @Override
  public String toString() {
    return kind + " " + target;
  }

  static List<Fault> all(FaultSite site, Cluster cluster, FaultFleet fleet, Random random) {
    List<Fault> faults = new ArrayList<>();
    for (Role role : Role.STANDING) {
      faults.add(new Fault(KILL, role.name(), () -> kill(fleet, role)));
      faults.add(new Fault("suspend", role.name(), () -> suspend(fleet.get(role))));
      faults.add(new Fault(UPDATE, role.name(), () -> overlap(fleet, role, false, random)));
      faults.add(new Fault("rollback", role.name(), () -> overlap(fleet, role, true, random)));
      faults.add(new Fault("stalled clients", role.name(), () -> stall(fleet, role)));
    }
    faults.add(
        new Fault(
            "host kill",
            "kubelet",
            () -> {
              cluster.stopKubelet();
              return cluster::startKubelet;
            }));
    faults.add(
        new Fault(
            "outage",
            "API server",
            () -> {
              cluster.stopApiServer();
              return cluster::startApiServer;
            }));
    faults.add(
        new Fault(
            "runtime kill",
            "runtime",
            () -> {
              cluster.stopRuntime();
              return cluster::startRuntime;
            }));
    faults.add(new Fault("edited slices", "API server", () -> cluster::editSlices));
    faults.add(new Fault("rival", "gauges", () -> rival(site, fleet)));
    faults.add(new Fault("second host", "host", () -> secondHost(fleet)));
    faults.add(new Fault("throwing", "plugin code", () -> mark(site.throwing())));
    faults.add(new Fault("hanging", "plugin code", () -> mark(site.hanging())));
    faults.add(new Fault("full disk", "state", () -> fill(site.disk())));
    faults.add(new Fault("deleted directory", "plugins", () -> deleteDirectory(site.pluginDir())));
    faults.add(new Fault("deleted sockets", "plugins", () -> deleteSockets(site.pluginDir())));
    for (String name : List.of("device-plugins", "plugins_registry")) {
      Path dir = site.kubeletDir().resolve(name);
      faults.add(new Fault("deleted sockets", name, () -> deleteSockets(dir)));
      faults.add(new Fault("deleted directory", "kubelet", () -> deleteUnder(cluster, dir)));
    }
    return faults;
  }

  private static Repair kill(FaultFleet fleet, Role role) {
    fleet.get(role).kill();
    return () -> fleet.start(role);
  }

  private static Repair suspend(Program program) {
    program.suspend();
    return program::resume;
  }

  /** A rolling update or its rollback: either instance leaves, by SIGTERM or by SIGKILL. */
  private static Repair overlap(FaultFleet fleet, Role role, boolean rollBack, Random random)
      throws IOException {
    Program older = fleet.get(role);
    boolean kill = random.nextBoolean();
    fleet.start(role);
    fleet.ask(role, "", FaultSubject.Answer.class);
    return () -> {
      Program leaver = rollBack ? fleet.get(role) : older;
      checkState(leaver.isAlive(), "%s has ended by itself", role);
      if (rollBack) {
        fleet.keep(role, older);
      }
      if (kill) {
        leaver.kill();
      } else {
        leaver.terminate();
      }
    };
  }

  /** Clients that never end their requests must not keep a probe from its answer. */
  private static Repair stall(FaultFleet fleet, Role role) throws IOException {
    int port = fleet.ask(role, "", FaultSubject.Answer.class).httpPort();
    Closer clients = Closer.create();
    for (int i = 0; i < 40; i++) {
      request(
          clients.register(new Socket(InetAddress.getLoopbackAddress(), port)), "GET /metrics HT");
    }
    return () -> {
      try (clients;
          Socket probe = new Socket(InetAddress.getLoopbackAddress(), port)) {
        probe.setSoTimeout(60_000);
        request(probe, "GET /healthz HTTP/1.1\r\nHost: node\r\n\r\n");
        checkState(probe.getInputStream().read() == 'H', "%s has not answered a probe", role);
      }
    };
  }

  private static void request(Socket socket, String text) throws IOException {
    socket.getOutputStream().write(text.getBytes(US_ASCII));
  }

  private static Repair rival(FaultSite site, FaultFleet fleet) {
    Program rival = fleet.startRival();
    return () -> {
      rival.kill();
      Files.deleteIfExists(site.kubeletDir().resolve("device-plugins/go-device-plugin.sock"));
    };
  }

  private static Repair secondHost(FaultFleet fleet) throws IOException {
    fleet.start(Role.OTHER_HOST);
    fleet.ask(Role.OTHER_HOST, "", FaultSubject.Answer.class);
    return fleet.get(Role.OTHER_HOST)::terminate;
  }

  private static Repair mark(Path file) throws IOException {
    Files.createFile(file);
    return () -> Files.delete(file);
  }

  private static Repair fill(Path disk) throws IOException {
    Path ballast = disk.resolve("ballast");
    try (OutputStream out = Files.newOutputStream(ballast)) {
      while (true) {
        out.write(new byte[4096]);
      }
    } catch (IOException e) {
      if (!e.getMessage().contains("No space left")) {
        throw e;
      }
    }
    return () -> Files.delete(ballast);
  }

  /** Spares the kubelet's own socket, which it would never make again. */
  private static Repair deleteSockets(Path dir) {
    for (File file : filesIn(dir)) {
      if (!file.isFile() && !file.getName().equals("kubelet.sock")) {
        file.delete();
      }
    }
    return () -> {};
  }

  /** The plugins put sockets back meanwhile, so it may take several tries. */
  private static Repair deleteDirectory(Path dir) {
    while (!dir.toFile().delete() && Files.exists(dir)) {
      filesIn(dir).forEach(File::delete);
    }
    return () -> {};
  }

  /** A kubelet does not outlive its directories, and needs its own checkpoint back. */
  private static Repair deleteUnder(Cluster cluster, Path dir) throws IOException {
    cluster.stopKubelet();
    Map<Path, byte[]> saved = new HashMap<>();
    for (File file : filesIn(dir)) {
      if (file.getName().equals("kubelet_internal_checkpoint")) {
        saved.put(file.toPath(), Files.readAllBytes(file.toPath()));
      }
    }
    deleteDirectory(dir);
    return () -> {
      for (Map.Entry<Path, byte[]> file : saved.entrySet()) {
        Files.createDirectories(dir);
        Files.write(file.getKey(), file.getValue());
      }
      cluster.startKubelet();
    };
  }

  private static List<File> filesIn(Path dir) {
    return List.of(Objects.requireNonNullElse(dir.toFile().listFiles(), new File[0]));
  }
}
