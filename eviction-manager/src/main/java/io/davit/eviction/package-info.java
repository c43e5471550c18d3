/**
 * Hosts eviction plugins and evicts the pods that they choose. Begin at {@link
 * io.davit.eviction.EvictionManager}.
 */
@NullMarked
package io.davit.eviction;

import org.jspecify.annotations.NullMarked;
