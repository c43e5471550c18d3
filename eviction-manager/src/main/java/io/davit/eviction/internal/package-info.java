/** What runs an eviction manager. Not API. Begin with EvictionHost. */
@NullMarked
package io.davit.eviction.internal;

import org.jspecify.annotations.NullMarked;
