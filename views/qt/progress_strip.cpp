#include "views/qt/progress_strip.h"

#include <QHBoxLayout>
#include <QProgressBar>
#include <QPushButton>

#include "views/qt/widgets.h"

namespace weft {

ProgressStrip::ProgressStrip(const QString& name)
    : activity_(named(plainLabel(), name + "Activity")), progress_(new QProgressBar) {
  setObjectName(name + "Bar");
  setProperty("role", "strip");
  activity_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  progress_->setTextVisible(false);
  progress_->setFixedWidth(260);
  auto* cancel =
      named(new QPushButton(tr("Cancel")), "cancel" + name.left(1).toUpper() + name.mid(1) + "Button");
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(12, 4, 8, 4);
  row->addWidget(activity_, 1);
  row->addWidget(progress_);
  row->addWidget(cancel);
  connect(cancel, &QPushButton::clicked, this, &ProgressStrip::cancelled);
  hide();
}

void ProgressStrip::setProgress(const QString& activity, int percent) {
  activity_->setText(activity);
  progress_->setMaximum(percent < 0 ? 0 : 100);
  progress_->setValue(percent);
}

}  // namespace weft
