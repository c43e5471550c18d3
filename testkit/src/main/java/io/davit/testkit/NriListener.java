package io.davit.testkit;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.davit.proto.ttrpc.Request;
import io.davit.proto.ttrpc.Response;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.BiFunction;

/** The socket and threads of one life of the fake runtime. */
final class NriListener implements AutoCloseable {
  private final Path socket;
  private final ServerSocketChannel channel;
  private final List<NriLink> links = new CopyOnWriteArrayList<>();
  private final ExecutorService threads =
      Executors.newCachedThreadPool(
          new ThreadFactoryBuilder().setNameFormat("fake-runtime-%d").setDaemon(true).build());

  NriListener(Path socket, BiFunction<NriLink, Request, Response> server) throws IOException {
    this.socket = socket;
    // A plugin that follows a fake clock would not dial again if it came between bind and listen.
    Path hidden = socket.resolveSibling("new.sock");
    Files.createDirectories(socket.getParent());
    channel = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    channel.bind(UnixDomainSocketAddress.of(hidden));
    Files.move(hidden, socket, StandardCopyOption.ATOMIC_MOVE);
    threads.execute(() -> accept(server));
  }

  private void accept(BiFunction<NriLink, Request, Response> server) {
    try {
      while (true) {
        NriLink link = new NriLink(channel.accept());
        links.removeIf(old -> !old.isOpen());
        links.add(link);
        threads.execute(() -> link.serve(threads, request -> server.apply(link, request)));
      }
    } catch (IOException | RejectedExecutionException closed) {
      links.forEach(NriLink::close);
    }
  }

  void execute(Runnable task) {
    threads.execute(task);
  }

  @Override
  public void close() throws IOException {
    Files.deleteIfExists(socket);
    channel.close();
    links.forEach(NriLink::close);
    threads.shutdown();
  }
}
