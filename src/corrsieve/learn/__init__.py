"""scikit-learn estimators that copied columns cannot bias. Importing this imports scikit-learn."""

from corrsieve.learn.forest import RedundancyForestClassifier as RedundancyForestClassifier
from corrsieve.learn.forest import RedundancyForestRegressor as RedundancyForestRegressor
from corrsieve.learn.linear import RedundancyRidge as RedundancyRidge
from corrsieve.learn.neighbors import (
    RedundancyKNeighborsClassifier as RedundancyKNeighborsClassifier,
)
from corrsieve.learn.neighbors import RedundancyKNeighborsRegressor as RedundancyKNeighborsRegressor
from corrsieve.learn.scaler import RedundancyScaler as RedundancyScaler
