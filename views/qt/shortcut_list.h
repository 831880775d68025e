#pragma once

class QDialog;
class QMainWindow;

namespace weft {

/// A dialog that lists what the mouse and keys do in the views, and the shortcuts of the window's menus.
QDialog* makeShortcutList(QMainWindow& window);

}  // namespace weft
