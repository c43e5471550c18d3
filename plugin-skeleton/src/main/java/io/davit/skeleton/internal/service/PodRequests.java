package io.davit.skeleton.internal.service;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import io.davit.core.PodView;
import io.grpc.Drainable;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads a request whose first field is a list of pods, through {@link RecentPods}. */
final class PodRequests<Q> implements MethodDescriptor.Marshaller<PodRequests.Request<Q>> {
  /** Field 1, length-delimited. */
  private static final int POD_TAG = 0x0a;

  private final MethodDescriptor.Marshaller<Q> standard;
  private final @Nullable RecentPods recent;

  /** The pods with which a request begins, and what follows them, which may hold more. */
  record Request<Q>(List<RecentPods.Pod> leading, Q rest) {
    List<PodView> pods(List<ByteString> inRest) {
      PodView[] pods = new PodView[leading.size() + inRest.size()];
      int next = 0;
      for (RecentPods.Pod pod : leading) {
        pods[next++] = pod.view();
      }
      for (ByteString pod : inRest) {
        pods[next++] = PodView.of(pod);
      }
      return List.of(pods);
    }
  }

  private PodRequests(MethodDescriptor.Marshaller<Q> standard, @Nullable RecentPods recent) {
    this.standard = standard;
    this.recent = recent;
  }

  /** Without {@code recent}, requests are not read, and all seem empty. */
  static <Q, R> MethodDescriptor<Request<Q>, R> of(
      MethodDescriptor<Q, R> method, @Nullable RecentPods recent) {
    return method.toBuilder(
            new PodRequests<>(method.getRequestMarshaller(), recent),
            method.getResponseMarshaller())
        .build();
  }

  @Override
  public InputStream stream(Request<Q> request) {
    throw new UnsupportedOperationException("a plugin sends no requests");
  }

  @Override
  public Request<Q> parse(InputStream in) {
    if (recent == null) {
      return new Request<>(List.of(), standard.parse(new ByteArrayInputStream(new byte[0])));
    }
    if (in instanceof Drainable) {
      // A host in this process hands over the request itself.
      return new Request<>(List.of(), standard.parse(in));
    }
    try {
      recent.beginRequest();
      List<RecentPods.Pod> pods = new ArrayList<>();
      int tag = in.read();
      for (; tag == POD_TAG; tag = in.read()) {
        pods.add(recent.read(in, CodedInputStream.readRawVarint32(in.read(), in)));
      }
      InputStream rest =
          tag < 0
              ? in
              : new SequenceInputStream(new ByteArrayInputStream(new byte[] {(byte) tag}), in);
      return new Request<>(pods, standard.parse(rest));
    } catch (IOException e) {
      throw Status.INTERNAL
          .withDescription("the request is damaged: " + e.getMessage())
          .asRuntimeException();
    }
  }
}
