/** Not API. */
@NullMarked
package io.davit.spd.internal;

import org.jspecify.annotations.NullMarked;
