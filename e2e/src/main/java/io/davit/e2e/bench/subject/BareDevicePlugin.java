package io.davit.e2e.bench.subject;

import io.davit.proto.deviceplugin.AllocateRequest;
import io.davit.proto.deviceplugin.AllocateResponse;
import io.davit.proto.deviceplugin.ContainerAllocateRequest;
import io.davit.proto.deviceplugin.ContainerAllocateResponse;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.deviceplugin.Empty;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.davit.proto.deviceplugin.RegisterRequest;
import io.davit.proto.deviceplugin.RegistrationGrpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollIoHandler;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.unix.DomainSocketAddress;
import io.grpc.netty.shaded.io.netty.util.internal.logging.InternalLoggerFactory;
import io.grpc.netty.shaded.io.netty.util.internal.logging.JdkLoggerFactory;
import io.grpc.stub.StreamObserver;
import java.io.File;

/**
 * The baseline for start-up and memory: the least device plugin that grpc-java allows, with nothing
 * of Davit but its generated messages. Arguments: DIR COUNT.
 */
public final class BareDevicePlugin extends DevicePluginGrpc.DevicePluginImplBase {
  private static final String ENDPOINT = "bare.sock";

  private final int count;

  private BareDevicePlugin(int count) {
    this.count = count;
  }

  public static void main(String[] args) throws Exception {
    // Netty would find Logback on the shared class path, which a bare plugin does not have.
    InternalLoggerFactory.setDefaultFactory(JdkLoggerFactory.INSTANCE);
    EventLoopGroup group = new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
    NettyServerBuilder.forAddress(new DomainSocketAddress(new File(args[0], ENDPOINT)))
        .channelType(EpollServerDomainSocketChannel.class)
        .bossEventLoopGroup(group)
        .workerEventLoopGroup(group)
        .addService(new BareDevicePlugin(Integer.parseInt(args[1])))
        .build()
        .start();
    DomainSocketAddress address = new DomainSocketAddress(new File(args[0], "kubelet.sock"));
    ManagedChannel kubelet =
        NettyChannelBuilder.forAddress(address, InsecureChannelCredentials.create())
            .channelType(EpollDomainSocketChannel.class, DomainSocketAddress.class)
            .eventLoopGroup(group)
            .overrideAuthority("localhost")
            .build();
    RegistrationGrpc.newBlockingStub(kubelet)
        .register(
            RegisterRequest.newBuilder()
                .setVersion("v1beta1")
                .setEndpoint(ENDPOINT)
                .setResourceName("example.com/bench")
                .build());
    kubelet.shutdown();
    Lines.obey(words -> {});
    System.exit(0);
  }

  @Override
  public void getDevicePluginOptions(Empty request, StreamObserver<DevicePluginOptions> answer) {
    answer.onNext(DevicePluginOptions.getDefaultInstance());
    answer.onCompleted();
  }

  @Override
  public void listAndWatch(Empty request, StreamObserver<ListAndWatchResponse> stream) {
    ListAndWatchResponse.Builder list = ListAndWatchResponse.newBuilder();
    for (int i = 0; i < count; i++) {
      list.addDevicesBuilder().setID("dev-" + i).setHealth("Healthy");
    }
    stream.onNext(list.build());
  }

  @Override
  public void allocate(AllocateRequest request, StreamObserver<AllocateResponse> answer) {
    AllocateResponse.Builder response = AllocateResponse.newBuilder();
    for (ContainerAllocateRequest container : request.getContainerRequestsList()) {
      ContainerAllocateResponse.Builder granted = response.addContainerResponsesBuilder();
      for (String id : container.getDevicesIdsList()) {
        String node = "/dev/bench/" + id;
        granted.addDevicesBuilder().setHostPath(node).setContainerPath(node).setPermissions("rw");
      }
    }
    answer.onNext(response.build());
    answer.onCompleted();
  }
}
