package io.davit.dra.internal.claim;

import io.davit.dra.HeldClaim;

/** The methods of an author's driver that concern claims. */
public interface ClaimDriver {
  String name();

  void bind(ClaimObject claim) throws Exception;

  ClaimSetup prepare(ClaimObject claim) throws Exception;

  void unprepare(HeldClaim claim) throws Exception;
}
