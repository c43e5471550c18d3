/** Not API. */
@NullMarked
package io.davit.deviceplugin.internal.release;

import org.jspecify.annotations.NullMarked;
