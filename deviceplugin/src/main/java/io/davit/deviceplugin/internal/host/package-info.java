/** Not API. */
@NullMarked
package io.davit.deviceplugin.internal.host;

import org.jspecify.annotations.NullMarked;
