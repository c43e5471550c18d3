package io.davit.e2e.bench;

import com.google.common.collect.Lists;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * The processes of one run, and a fresh directory for their sockets. Beside that directory they may
 * make others. Closing ends the processes and removes it all.
 */
final class Stage implements AutoCloseable {
  private final Programs programs;
  private final Path home = Files.createTempDirectory("davit");
  private final Path dir = Files.createDirectory(home.resolve("sockets"));
  private final List<Peer> peers = new ArrayList<>();

  Stage(Programs programs) throws IOException {
    this.programs = programs;
  }

  /** Unique, and valid as the name of a Kubernetes object. */
  String name() {
    return String.valueOf(home.getFileName());
  }

  Path dir() {
    return dir;
  }

  /** Has an example's command keep its sockets and state on this stage. */
  List<String> withDirs(List<String> example) {
    return Programs.join(example, "--plugin-dir", dir, "--state-dir", home.resolve("state"));
  }

  /** Standard error goes to a file in {@code e2e/target/peer-logs}. */
  Peer start(List<String> command) throws IOException {
    Path logs = Files.createDirectories(programs.root().resolve("e2e/target/peer-logs"));
    Path log = logs.resolve(name() + "-" + peers.size() + ".log");
    Peer peer = new Peer(command, log, () -> peers.forEach(Peer::checkAlive));
    peers.add(peer);
    return peer;
  }

  /** Starts go-host on this stage's directory, and waits until it is ready. */
  Peer goHost(String... flagsAndRoute) throws IOException, InterruptedException {
    return host("go-host", flagsAndRoute);
  }

  /** As {@link #goHost}, for eviction, reporter and QRM plugins. */
  Peer katalystHost(String... flagsAndRoute) throws IOException, InterruptedException {
    return host("go-katalyst-host", flagsAndRoute);
  }

  private Peer host(String program, String... args) throws IOException, InterruptedException {
    Peer host = start(Programs.join(programs.go(program, (Object[]) args), dir));
    host.await("ready");
    return host;
  }

  long compilerNanos() throws IOException {
    long nanos = 0;
    for (Peer peer : peers) {
      nanos += peer.compilerNanos();
    }
    return nanos;
  }

  @Override
  public void close() throws IOException {
    Lists.reverse(peers).forEach(Peer::close);
    MoreFiles.deleteRecursively(home, RecursiveDeleteOption.ALLOW_INSECURE);
  }
}
