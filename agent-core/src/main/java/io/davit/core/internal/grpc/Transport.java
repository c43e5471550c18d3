package io.davit.core.internal.grpc;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.grpc.InsecureChannelCredentials;
import io.grpc.LoadBalancerRegistry;
import io.grpc.ManagedChannel;
import io.grpc.internal.PickFirstLoadBalancerProvider;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.bootstrap.Bootstrap;
import io.grpc.netty.shaded.io.netty.buffer.ByteBufAllocator;
import io.grpc.netty.shaded.io.netty.buffer.PooledByteBufAllocator;
import io.grpc.netty.shaded.io.netty.channel.Channel;
import io.grpc.netty.shaded.io.netty.channel.ChannelFactory;
import io.grpc.netty.shaded.io.netty.channel.ChannelFuture;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandler;
import io.grpc.netty.shaded.io.netty.channel.ChannelOption;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.ServerChannel;
import io.grpc.netty.shaded.io.netty.channel.WriteBufferWaterMark;
import io.grpc.netty.shaded.io.netty.channel.epoll.Epoll;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollIoHandler;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.nio.NioIoHandler;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.unix.DomainSocketAddress;
import io.grpc.netty.shaded.io.netty.util.concurrent.FastThreadLocalThread;
import java.io.IOException;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Plaintext gRPC over Unix sockets on one I/O thread: epoll where it loads, and otherwise NIO. */
public final class Transport implements AutoCloseable {
  /** The largest message that our servers and clients take. */
  public static final int MAX_MESSAGE_BYTES = 64 << 20;

  /** The largest message that the kubelet and Katalyst's Go programs take. */
  public static final int GO_MAX_MESSAGE_BYTES = 4 << 20;

  private static final Logger log = LoggerFactory.getLogger(Transport.class);
  // A fixed window also turns off the pings with which gRPC would measure the link on each call.
  private static final int WINDOW_BYTES = 4 << 20;
  // A large message leaves in one write, not in steps of 64 KiB that each wait for the reader.
  private static final int SEND_BYTES = 1 << 20;
  private static final WriteBufferWaterMark WATER_MARK =
      new WriteBufferWaterMark(SEND_BYTES / 2, SEND_BYTES);
  private static final String NETTY = "io.grpc.netty.shaded.io.netty.";

  static {
    // Netty would list the network interfaces to number its channels, and warn if none has a
    // hardware address. The numbers never leave the process.
    preset("machineId", "00:00:00:00:00:01");
    preset("processId", "1");
    // These load the flight recorder, and a second kind of allocator that gRPC never uses.
    preset("jfr.enabled", "false");
    preset("allocator.type", "pooled");
    // Looking for leaks takes a stack trace every few calls.
    preset("leakDetection.level", "disabled");
  }

  // One arena of 1 MiB chunks, where Netty's default has two arenas per CPU. The I/O thread
  // keeps 16 small buffers of each size at hand.
  private static final ByteBufAllocator ALLOCATOR =
      new PooledByteBufAllocator(true, 1, 1, 8192, 7, 16, 0, false);

  private final boolean epoll = epollLoads();
  private final EventLoopGroup group;

  public Transport(ThreadFactory threads) {
    group =
        new MultiThreadIoEventLoopGroup(
            1, recycling(threads), epoll ? EpollIoHandler.newFactory() : NioIoHandler.newFactory());
    // A fat jar built without merging service files loses gRPC's default policy.
    LoadBalancerRegistry policies = LoadBalancerRegistry.getDefaultRegistry();
    if (policies.getProvider("pick_first") == null) {
      policies.register(new PickFirstLoadBalancerProvider());
    }
  }

  /** Netty reuses its buffer and queue objects only on threads of its own class. */
  private static ThreadFactory recycling(ThreadFactory threads) {
    return task -> {
      Thread model = threads.newThread(task);
      Thread thread = new FastThreadLocalThread(task, model.getName());
      thread.setDaemon(model.isDaemon());
      thread.setUncaughtExceptionHandler(model.getUncaughtExceptionHandler());
      return thread;
    };
  }

  /** Initialises the classes that take longest, and starts nothing. */
  public static NettyServerBuilder load() {
    epollLoads();
    return NettyServerBuilder.forAddress(UnixDomainSocketAddress.of(""));
  }

  private static void preset(String property, String value) {
    System.getProperties().putIfAbsent(NETTY + property, value);
  }

  @CanIgnoreReturnValue
  private static boolean epollLoads() {
    if (onMusl()) {
      // The library is built for glibc and can crash the JVM here. gRPC probes for it on its own,
      // and this property is the only way to stop that.
      System.setProperty(NETTY + "transport.noNative", "true");
    }
    if (!Epoll.isAvailable()) {
      log.debug("using NIO sockets, since epoll does not load", Epoll.unavailabilityCause());
    }
    return Epoll.isAvailable();
  }

  private static boolean onMusl() {
    try {
      return Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1)
          .contains("ld-musl");
    } catch (IOException e) {
      return true; // NIO is safe everywhere
    }
  }

  /** The I/O thread as a timer for gRPC, which would otherwise start one more. */
  public ScheduledExecutorService timers() {
    return group;
  }

  /** A channel that connects on first use and never idles. The caller shuts it down. */
  public ManagedChannel dial(Path socket) {
    return dial(socket, MAX_MESSAGE_BYTES);
  }

  public ManagedChannel dial(Path socket, int maxMessageBytes) {
    SocketAddress address = address(socket);
    return NettyChannelBuilder.forAddress(address, InsecureChannelCredentials.create())
        .channelFactory(this::newChannel, address.getClass())
        .eventLoopGroup(group)
        .withOption(ChannelOption.SO_KEEPALIVE, null)
        .withOption(ChannelOption.SO_SNDBUF, SEND_BYTES)
        .withOption(ChannelOption.WRITE_BUFFER_WATER_MARK, WATER_MARK)
        .withOption(ChannelOption.ALLOCATOR, ALLOCATOR)
        .overrideAuthority("localhost")
        .directExecutor()
        .disableRetry()
        .idleTimeout(365, TimeUnit.DAYS)
        .flowControlWindow(WINDOW_BYTES)
        .maxInboundMessageSize(maxMessageBytes)
        .build();
  }

  /** A bare connection, for a protocol other than gRPC. The handler runs on the I/O thread. */
  public ChannelFuture connect(Path socket, ChannelHandler handler) {
    ChannelFactory<Channel> factory = this::newChannel;
    return new Bootstrap()
        .group(group)
        .channelFactory(factory)
        .option(ChannelOption.ALLOCATOR, ALLOCATOR)
        .handler(handler)
        .connect(address(socket));
  }

  private Channel newChannel() {
    return epoll ? new EpollDomainSocketChannel() : new NioDomainSocketChannel();
  }

  ServerChannel newListener() {
    return epoll ? new EpollServerDomainSocketChannel() : new NioServerDomainSocketChannel();
  }

  NettyServerBuilder server(Path socket, ServerChannel listener) {
    return NettyServerBuilder.forAddress(address(socket))
        .channelFactory(() -> listener)
        .bossEventLoopGroup(group)
        .workerEventLoopGroup(group)
        .withChildOption(ChannelOption.SO_KEEPALIVE, null)
        .withChildOption(ChannelOption.SO_SNDBUF, SEND_BYTES)
        .withChildOption(ChannelOption.WRITE_BUFFER_WATER_MARK, WATER_MARK)
        .withOption(ChannelOption.ALLOCATOR, ALLOCATOR)
        .withChildOption(ChannelOption.ALLOCATOR, ALLOCATOR)
        .directExecutor()
        .permitKeepAliveTime(0, TimeUnit.SECONDS)
        .permitKeepAliveWithoutCalls(true)
        .flowControlWindow(WINDOW_BYTES)
        .maxInboundMessageSize(MAX_MESSAGE_BYTES);
  }

  private SocketAddress address(Path socket) {
    Sockets.checkLength(socket);
    return epoll ? new DomainSocketAddress(socket.toString()) : UnixDomainSocketAddress.of(socket);
  }

  @Override
  public void close() {
    group.shutdownGracefully(0, 1, TimeUnit.SECONDS).awaitUninterruptibly(3, TimeUnit.SECONDS);
  }
}
