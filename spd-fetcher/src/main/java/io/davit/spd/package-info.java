/**
 * Katalyst's service profiles (SPDs), cached, rate-limited and available offline. Begin with {@link
 * io.davit.spd.SpdFetcher}; the queries are on {@link io.davit.spd.ServiceProfileDescriptor}.
 */
@NullMarked
package io.davit.spd;

import org.jspecify.annotations.NullMarked;
