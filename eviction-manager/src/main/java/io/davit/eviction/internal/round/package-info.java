/** Asking the plugins, and choosing among their answers. Not API. */
@NullMarked
package io.davit.eviction.internal.round;

import org.jspecify.annotations.NullMarked;
