/** Takes claims from allocation to release. Not API. */
@NullMarked
package io.davit.dra.internal.claim;

import org.jspecify.annotations.NullMarked;
