package io.davit.skeleton.internal.service;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.UnsafeByteOperations;
import io.grpc.Drainable;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;

/**
 * Reads a request whose first field is a list of pods, with one copy of each pod where gRPC's own
 * marshaller makes two. Each pod gets an array of its own: were they slices of one, a plugin that
 * kept a pod from each round would keep every request whole.
 */
final class PodRequests<Q> implements MethodDescriptor.Marshaller<Q> {
  /** Field 1, length-delimited. */
  private static final int POD_TAG = 0x0a;

  private final MethodDescriptor.Marshaller<Q> standard;
  private final BiFunction<List<ByteString>, Q, Q> join;

  private PodRequests(
      MethodDescriptor.Marshaller<Q> standard, BiFunction<List<ByteString>, Q, Q> join) {
    this.standard = standard;
    this.join = join;
  }

  /** {@code join} makes the request from its leading pods and from what follows them. */
  static <Q, R> MethodDescriptor<Q, R> of(
      MethodDescriptor<Q, R> method, BiFunction<List<ByteString>, Q, Q> join) {
    return method.toBuilder(
            new PodRequests<>(method.getRequestMarshaller(), join), method.getResponseMarshaller())
        .build();
  }

  @Override
  public InputStream stream(Q request) {
    return standard.stream(request);
  }

  @Override
  public Q parse(InputStream in) {
    if (in instanceof Drainable) {
      return standard.parse(in); // A host in this process hands over the request itself.
    }
    try {
      List<ByteString> pods = new ArrayList<>();
      int tag = in.read();
      for (; tag == POD_TAG; tag = in.read()) {
        pods.add(readPod(in));
      }
      InputStream rest =
          tag < 0
              ? in
              : new SequenceInputStream(new ByteArrayInputStream(new byte[] {(byte) tag}), in);
      return join.apply(pods, standard.parse(rest));
    } catch (IOException e) {
      throw Status.INTERNAL
          .withDescription("the request is damaged: " + e.getMessage())
          .asRuntimeException();
    }
  }

  private static ByteString readPod(InputStream in) throws IOException {
    int length = CodedInputStream.readRawVarint32(in.read(), in);
    // The length is only the sender's word, and a decompressing stream does not know its own.
    boolean arrived = length >= 0 && length <= in.available();
    byte[] pod = arrived ? new byte[length] : in.readNBytes(Math.max(0, length));
    int read = arrived ? in.readNBytes(pod, 0, length) : pod.length;
    if (read != length) {
      throw new IOException("it ends within a pod");
    }
    return UnsafeByteOperations.unsafeWrap(pod);
  }
}
