package io.davit.kube.internal.http;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.List;
import tools.jackson.databind.JsonNode;

/**
 * One of the API server's wire formats.
 *
 * @param <R> an object that has been cut out of a list or an event, and not yet decoded
 */
public interface Encoding<R> {
  /**
   * One page of a list.
   *
   * @param resourceVersion the version to watch from
   * @param next the token that continues the list; empty on its last page
   */
  record Listing<R>(String resourceVersion, String next, List<R> items) {}

  /** A watch event. With type {@code ERROR}, the object is a Status. */
  record Event<R>(String type, R object) {}

  /** An object's identity. Each part is empty if the object lacks it. */
  record Meta(String namespace, String name, String resourceVersion) {}

  String mediaType();

  Listing<R> listing(ByteString body) throws IOException;

  /**
   * Returns the size of the event at the start of {@code stream}, or -1 if it has not all arrived.
   * The first {@code searched} bytes were already given to an earlier call that returned -1.
   */
  int eventSize(ByteString stream, int searched);

  Event<R> event(ByteString frame) throws IOException;

  Meta meta(R object) throws IOException;

  /** Reads the object of an {@code ERROR} event. */
  JsonNode status(R object) throws IOException;

  /** Reads the body of a failed request. */
  JsonNode errorBody(ByteString body) throws IOException;
}
