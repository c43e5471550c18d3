/** Not API. The running fetcher; begin with {@link io.davit.spd.internal.ProfileCache}. */
@NullMarked
package io.davit.spd.internal;

import org.jspecify.annotations.NullMarked;
