package io.davit.dra.internal.claim;

import io.davit.core.internal.text.Errors;
import io.davit.proto.dra.Claim;

/** Which claim is meant. Its text is how messages name it. */
public record ClaimId(String namespace, String name, String uid) {
  static ClaimId of(Claim ref) {
    return new ClaimId(ref.getNamespace(), ref.getName(), ref.getUid());
  }

  @Override
  public String toString() {
    return Errors.oneLine("claim " + namespace + "/" + name + " (UID " + uid + ")");
  }
}
