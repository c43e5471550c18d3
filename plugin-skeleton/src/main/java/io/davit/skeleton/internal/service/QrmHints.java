package io.davit.skeleton.internal.service;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.Parser;
import com.google.protobuf.UnknownFieldSet;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourceRequest;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.io.IOException;
import java.io.InputStream;

/**
 * The hints calls as a host must make them. A Go plugin says "no preference" with a nil map value,
 * which is an entry without a value. Generated Java reads that as an empty list, which means
 * "nowhere", so these methods leave such entries out of the answer.
 */
public final class QrmHints {
  public static final MethodDescriptor<ResourceRequest, ResourceHintsResponse> OF_CONTAINER =
      withoutNil(
          ResourcePluginGrpc.getGetTopologyHintsMethod(),
          ResourceHintsResponse.parser(),
          ResourceHintsResponse.RESOURCE_HINTS_FIELD_NUMBER);

  public static final MethodDescriptor<PodResourceRequest, PodResourceHintsResponse> OF_POD =
      withoutNil(
          ResourcePluginGrpc.getGetPodTopologyHintsMethod(),
          PodResourceHintsResponse.parser(),
          PodResourceHintsResponse.RESOURCE_HINTS_FIELD_NUMBER);

  private static final int MAP_VALUE = 2;

  private QrmHints() {}

  private static <Q, R extends Message> MethodDescriptor<Q, R> withoutNil(
      MethodDescriptor<Q, R> method, Parser<R> parser, int mapField) {
    var marshaller =
        new MethodDescriptor.Marshaller<R>() {
          @Override
          public InputStream stream(R answer) {
            return method.streamResponse(answer);
          }

          @Override
          public R parse(InputStream stream) {
            try {
              return parser.parseFrom(withoutNil(UnknownFieldSet.parseFrom(stream), mapField));
            } catch (IOException e) {
              throw Status.INTERNAL
                  .withDescription("the answer is malformed: " + e.getMessage())
                  .asRuntimeException();
            }
          }
        };
    return method.toBuilder(method.getRequestMarshaller(), marshaller).build();
  }

  private static ByteString withoutNil(UnknownFieldSet answer, int mapField)
      throws InvalidProtocolBufferException {
    UnknownFieldSet.Builder kept = answer.toBuilder().clearField(mapField);
    for (ByteString entry : answer.getField(mapField).getLengthDelimitedList()) {
      if (UnknownFieldSet.parseFrom(entry).hasField(MAP_VALUE)) {
        kept.mergeLengthDelimitedField(mapField, entry);
      }
    }
    return kept.build().toByteString();
  }
}
