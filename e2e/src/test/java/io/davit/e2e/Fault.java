package io.davit.e2e;

import static com.google.common.base.Preconditions.checkState;

import io.davit.e2e.FaultSubject.Role;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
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
  static final String OVERLAP = "overlap";

  @Override
  public String toString() {
    return kind + " " + target;
  }

  static List<Fault> all(FaultSite site, Cluster cluster, FaultFleet fleet, Random random) {
    List<Fault> faults = new ArrayList<>();
    for (Role role : Role.values()) {
      faults.add(new Fault(KILL, role.name(), () -> kill(fleet, role)));
      faults.add(new Fault("suspend", role.name(), () -> suspend(fleet.get(role))));
      faults.add(new Fault(OVERLAP, role.name(), () -> overlap(fleet, role, random)));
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
  private static Repair overlap(FaultFleet fleet, Role role, Random random) throws IOException {
    Program older = fleet.get(role);
    boolean rollBack = random.nextBoolean();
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
